#include "runtime/processor.h"

#include "runtime/known_answers.h"
#include "runtime/os.h"
#include "runtime/standard_arithmetic.h"

namespace ingot::runtime {
namespace {

#ifdef __x86_64__
struct Registers {
    u32 eax, ebx, ecx, edx;
};

Registers cpuid(u32 leaf, u32 subleaf = 0) {
    Registers out{};
    __asm__("cpuid" : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx) : "a"(leaf), "c"(subleaf));
    return out;
}

/// The register files that the operating system saves when it switches threads.
u32 saved_state() {
    u32 low = 0;
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}

bool has_all(u32 flags, u32 wanted) { return (flags & wanted) == wanted; }

bool has_extension(InstructionSet set) {
    constexpr u32 kFmaOsxsaveAvxF16c = 1U << 12U | 1U << 27U | 1U << 28U | 1U << 29U;
    constexpr u32 kAvx2Flag = 1U << 5U;
    constexpr u32 kAvx512FDqBwVl = 1U << 16U | 1U << 17U | 1U << 30U | 1U << 31U;
    constexpr u32 kYmmState = 0x06;
    constexpr u32 kZmmState = 0xE6;
    return cpuid(0).eax >= 7 && has_all(cpuid(1).ecx, kFmaOsxsaveAvxF16c) &&
           has_all(saved_state(), set == kAvx2 ? kYmmState : kZmmState) &&
           has_all(cpuid(7).ebx, set == kAvx2 ? kAvx2Flag : kAvx2Flag | kAvx512FDqBwVl);
}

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
    return set == kAvx2 && cpuid(7).eax >= 1 && has_all(cpuid(7, 1).eax, kAvxVnni);
#else
    return os::has_arm_dot_product();
#endif
}

}  // namespace ingot::runtime
