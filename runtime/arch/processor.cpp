#include "runtime/arch/processor.h"

#include "runtime/arch/cpuid.h"
#include "runtime/arch/known_answers.h"
#include "runtime/arch/standard_arithmetic.h"
#include "runtime/os/os.h"

namespace ingot::runtime {

#ifdef __x86_64__
bool is_usable(Features needs) {
    const StandardArithmetic arithmetic;
    return has_features(needs) && (needs != kAvx512 || avx512::gives_known_answers());
}

Features optional_features(Features needs) {
    constexpr u32 kAvxVnni = 1U << 4U;
    constexpr u32 kAvx512Vnni = 1U << 11U;
    const bool has_dot_product = needs == kAvx512
                                     ? has_all(cpuid(7).ecx, kAvx512Vnni) && avx512::dot_product_gives_known_answers()
                                     : needs == kAvx2 && cpuid(7).eax >= 1 && has_all(cpuid(7, 1).eax, kAvxVnni) &&
                                           avx2::dot_product_gives_known_answers();
    return has_dot_product ? kDotProduct : 0;
}
#else
bool is_usable(Features needs) { return has_features(needs); }

Features optional_features(Features /*needs*/) { return os::has_arm_dot_product() ? kDotProduct : 0; }
#endif

}  // namespace ingot::runtime
