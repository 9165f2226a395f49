#include "runtime/processor.h"

#include "runtime/cpuid.h"
#include "runtime/known_answers.h"
#include "runtime/os.h"
#include "runtime/standard_arithmetic.h"

namespace ingot::runtime {
namespace {

#ifdef __x86_64__
bool can_run(InstructionSet set) {
    const StandardArithmetic arithmetic;
    return has_extension(set) && (set != kAvx512 || avx512::gives_known_answers());
}
#else
bool can_run(InstructionSet /*set*/) { return false; }
#endif

}  // namespace

const char* name_of(InstructionSet set) {
    constexpr const char* kNames[kInstructionSetCount] = {"baseline", "avx2", "avx512"};
    return kNames[set];
}

bool is_usable(InstructionSet set) { return set == kBaseline || can_run(set); }

bool has_dot_product([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
    constexpr u32 kAvxVnni = 1U << 4U;
    constexpr u32 kAvx512Vnni = 1U << 11U;
    if (set == kAvx512) {
        return has_all(cpuid(7).ecx, kAvx512Vnni) && avx512::dot_product_gives_known_answers();
    }
    return set == kAvx2 && cpuid(7).eax >= 1 && has_all(cpuid(7, 1).eax, kAvxVnni) &&
           avx2::dot_product_gives_known_answers();
#else
    return os::has_arm_dot_product();
#endif
}

}  // namespace ingot::runtime
