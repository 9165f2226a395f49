// What an x86 processor says of itself. The compiler reads it here too, for `--cpu native`: not every C runtime
// fills in the table behind `__builtin_cpu_supports`.
#pragma once

#include "runtime/arch/processor.h"

#ifdef __APPLE__
extern "C" int sysctlbyname(const char* name, void* value, unsigned long* size, void* replacement, unsigned long count);
#endif

namespace ingot::runtime {

#if defined(__x86_64__) || defined(__i386__)
struct Registers {
    u32 eax, ebx, ecx, edx;
};

INGOT_INLINE Registers cpuid(u32 leaf, u32 subleaf = 0) {
    Registers out{};
    __asm__("cpuid" : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx) : "a"(leaf), "c"(subleaf));
    return out;
}

/// The register files that the operating system saves when it switches threads.
INGOT_INLINE u32 saved_state() {
    u32 low = 0;
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}

INGOT_INLINE bool has_all(u32 flags, u32 wanted) { return (flags & wanted) == wanted; }

#ifdef __APPLE__
/// macOS starts to save those registers when a thread first uses one. Before Darwin 21.3 it could lose the masks.
INGOT_INLINE bool saves_avx512_state() {
    char release[32] = {};
    i32 has_avx512 = 0;
    unsigned long release_size = sizeof(release) - 1;
    unsigned long flag_size = sizeof(has_avx512);
    sysctlbyname("kern.osrelease", release, &release_size, nullptr, 0);
    sysctlbyname("hw.optional.avx512f", &has_avx512, &flag_size, nullptr, 0);
    i32 version[2] = {};
    const char* letter = release;
    for (i32& number : version) {
        for (; *letter >= '0' && *letter <= '9'; ++letter) {
            number = (10 * number) + (*letter - '0');
        }
        letter += *letter == '.' ? 1 : 0;
    }
    return has_avx512 != 0 && (100 * version[0]) + version[1] >= 2103;
}
#else
INGOT_INLINE bool saves_avx512_state() {
    constexpr u32 kZmmState = 0xE6;
    return has_all(saved_state(), kZmmState);
}
#endif

INGOT_INLINE bool has_features(Features needs) {
    constexpr u32 kFmaOsxsaveAvxF16c = 1U << 12U | 1U << 27U | 1U << 28U | 1U << 29U;
    constexpr u32 kAvx2Flag = 1U << 5U;
    constexpr u32 kAvx512FDqBwVl = 1U << 16U | 1U << 17U | 1U << 30U | 1U << 31U;
    constexpr u32 kYmmState = 0x06;
    needs &= ~kTwins;
    if (needs == 0) {
        return true;
    }
    return cpuid(0).eax >= 7 && has_all(cpuid(1).ecx, kFmaOsxsaveAvxF16c) &&
           (needs == kAvx2 ? has_all(saved_state(), kYmmState) : saves_avx512_state()) &&
           has_all(cpuid(7).ebx, needs == kAvx2 ? kAvx2Flag : kAvx2Flag | kAvx512FDqBwVl);
}
#else
INGOT_INLINE bool has_features(Features needs) { return needs == 0; }
#endif

}  // namespace ingot::runtime
