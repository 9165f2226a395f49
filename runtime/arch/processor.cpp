#include "runtime/arch/processor.h"

#include "runtime/arch/cpuid.h"
#include "runtime/arch/known_answers.h"
#include "runtime/arch/known_products.h"
#include "runtime/arch/standard_arithmetic.h"
#include "runtime/os/os.h"

namespace ingot::runtime {

#if defined(__x86_64__) || defined(__i386__)
namespace {

bool has_avx_vnni() {
    constexpr u32 kAvxVnni = 1U << 4U;
    return cpuid(7).eax >= 1 && has_all(cpuid(7, 1).eax, kAvxVnni) && avx2::dot_product_gives_known_answers();
}

}  // namespace
#endif

#ifdef __x86_64__
bool is_usable(Features needs) {
    const StandardArithmetic arithmetic;
    return has_features(needs) && (needs != kAvx512 || avx512::gives_known_answers());
}

namespace {

bool has_dot_product(Features needs) {
    constexpr u32 kAvx512Vnni = 1U << 11U;
    return needs == kAvx512 ? has_all(cpuid(7).ecx, kAvx512Vnni) && avx512::dot_product_gives_known_answers()
                            : needs == kAvx2 && has_avx_vnni();
}

bool has_bfloat_dot_product() {
    constexpr u32 kAvx512Bf16 = 1U << 5U;
    return cpuid(7).eax >= 1 && has_all(cpuid(7, 1).eax, kAvx512Bf16) && avx512::bfloats_give_known_answers();
}

bool has_matrix_unit() {
    constexpr u32 kAmxBf16TileInt8 = 1U << 22U | 1U << 24U | 1U << 25U;
    constexpr u32 kTileState = 3U << 17U;
    return has_all(cpuid(7).edx, kAmxBf16TileInt8) && has_all(saved_state(), kTileState) && os::grants_matrix_unit() &&
           avx512::matrix_unit_gives_known_answers();
}

}  // namespace

Features optional_features(Features needs, Features wanted) {
    if ((needs & kTwins) != 0) {
        return wanted & (kBfloatDotProduct | kMatrixUnit);
    }
    const StandardArithmetic arithmetic;
    const auto is_wide_and_wants = [&](Features one) { return needs == kAvx512 && (wanted & one) != 0; };
    return ((wanted & kDotProduct) != 0 && has_dot_product(needs) ? kDotProduct : 0) |
           (is_wide_and_wants(kBfloatDotProduct) && has_bfloat_dot_product() ? kBfloatDotProduct : 0) |
           (is_wide_and_wants(kMatrixUnit) && has_matrix_unit() ? kMatrixUnit : 0);
}
#elif defined(__wasm__)
// The script has chosen the one variant that is linked in.
bool is_usable(Features /*needs*/) { return true; }
Features optional_features(Features /*needs*/, Features /*wanted*/) { return 0; }
#elif defined(__i386__)
bool is_usable(Features needs) { return has_features(needs); }

Features optional_features(Features needs, Features wanted) {
    const StandardArithmetic arithmetic;
    return needs == kAvx2 && has_avx_vnni() ? wanted & kDotProduct : 0;
}
#else
bool is_usable(Features needs) { return has_features(needs); }

Features optional_features(Features /*needs*/, Features wanted) {
    const StandardArithmetic arithmetic;
    using namespace INGOT_ISA;
    const Features found = os::arm_features() & wanted;
    const bool has_dot = (found & kDotProduct) != 0 && multiplies_bytes<ByteProduct::kDot>() &&
                         (!kHasOctets || multiplies_octets<ByteProduct::kDot>());
    const bool has_matrix =
        kHasOctets && has_dot && (found & kByteMatrix) != 0 && multiplies_octets<ByteProduct::kMatrix>();
    return (has_dot ? kDotProduct : 0) | (has_matrix ? kByteMatrix : 0) |
           ((found & kBfloatDotProduct) != 0 && multiplies_bfloats() ? kBfloatDotProduct : 0);
}
#endif

}  // namespace ingot::runtime
