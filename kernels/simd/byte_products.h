// Sums of products of unsigned pixels and signed weights, four bytes to a 32-bit lane. Every way is exact.
#pragma once

#include "kernels/simd/vector.h"

#if (INGOT_LANES == 16 && defined(__AVX512BW__)) || (INGOT_LANES == 8 && defined(__AVX2__))
#define INGOT_AVX_BYTES 1
#elif INGOT_LANES == 4 && defined(__aarch64__)
#define INGOT_NEON_BYTES 1
#endif

namespace ingot::INGOT_ISA {

using Ints = Vec<i32>;

enum class ByteProduct : u8 {
    kDot,     // one instruction for four products, which only some processors of each instruction set have
    kMatrix,  // eight products for each of two rows and two columns: only on Arm, see byte_octets.h
    kPairs,   // adds two products in 16 bits and saturates, so it is only for weights that rule that out
    kHalves,  // widens to 16 bits first. This is the portable twin of the others
};

// The instructions are written as assembly, so that a unit needs no compiler flag that would let them appear elsewhere.
#ifdef INGOT_AVX_BYTES
constexpr bool kHasDot = true;
constexpr bool kHasPairs = true;
constexpr i32 kDotShift = 0;
#elif (INGOT_LANES == 4 && defined(__ARM_NEON)) || defined(INGOT_ARM_TWINS)  // the latter is for tests
constexpr bool kHasDot = true;
constexpr bool kHasPairs = false;
constexpr i32 kDotShift = 128;  // sdot takes signed pixels, so it multiplies each pixel less this
#else
constexpr bool kHasDot = false;
constexpr bool kHasPairs = false;
constexpr i32 kDotShift = 0;
#endif

/// In each lane, the product of the low halves plus that of the high halves, all signed.
INGOT_INLINE Ints multiply_halves(Ints a, Ints b) {
#ifdef INGOT_AVX_BYTES
    __asm__("vpmaddwd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
#elif INGOT_LANES == 4 && defined(__SSE2__)
    __asm__("pmaddwd %1, %0" : "+x"(a) : "x"(b));
    return a;
#elif defined(__wasm_simd128__)
    using Halves = i16 __attribute__((vector_size(sizeof(Ints))));
    return __builtin_wasm_dot_s_i32x4_i16x8(bit_cast<Halves>(a), bit_cast<Halves>(b));
#else
    return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

template <class Half>
struct HalvesOf {
    typedef Half Type __attribute__((vector_size(sizeof(Ints))));  // NOLINT(modernize-use-using): GCC needs it
};

/// The bytes at even and at odd positions, extended to `Half`.
template <class Half>
INGOT_INLINE Ints even_bytes(Ints bytes) {
    return bit_cast<Ints>(bit_cast<typename HalvesOf<Half>::Type>(bytes) << 8 >> 8);
}
template <class Half>
INGOT_INLINE Ints odd_bytes(Ints bytes) {
    return bit_cast<Ints>(bit_cast<typename HalvesOf<Half>::Type>(bytes) >> 8);
}

/// In each half of a lane, the sum of two products. It may saturate.
INGOT_INLINE Ints multiply_pairs(Ints pixels, Ints weights) {
#ifdef INGOT_AVX_BYTES
    __asm__("vpmaddubsw %2, %1, %0" : "=v"(pixels) : "v"(pixels), "v"(weights));
    return pixels;
#else
    const auto halves = [](Ints words) { return bit_cast<HalvesOf<u16>::Type>(words); };
    return bit_cast<Ints>(halves(even_bytes<u16>(pixels)) * halves(even_bytes<i16>(weights)) +
                          halves(odd_bytes<u16>(pixels)) * halves(odd_bytes<i16>(weights)));
#endif
}

/// In each lane, the sum of its two signed halves. The ones come from memory, which leaves a tile another register.
INGOT_INLINE Ints add_halves(Ints halves) {
    static constexpr Ints kOnes = Ints{} + 0x10001;
#ifdef INGOT_AVX_BYTES
    __asm__("vpmaddwd %2, %1, %0" : "=v"(halves) : "v"(halves), "m"(kOnes));
    return halves;
#else
    return multiply_halves(halves, kOnes);
#endif
}

/// Otherwise Clang reorders integer sums, and then spills them.
INGOT_INLINE void keep_in_register([[maybe_unused]] Ints& sums) {
#ifdef INGOT_AVX_BYTES
    __asm__ volatile("" : "+v"(sums));
#endif
}

/// Arm's dot product, in which both sides are signed, or its twin.
INGOT_INLINE Ints add_signed_products(Ints sums, Ints a, Ints b) {
#ifdef INGOT_NEON_BYTES
    __asm__(".arch_extension dotprod\nsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
#elif INGOT_LANES == 4 && defined(__ARM_NEON)
    // vsdot.s8. In 32 bits the assembler takes its name only in a unit that is marked as needing it.
    __asm__(R"(
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    .set .Llow_q\n, \n & 7
    .set .Lhigh_q\n, \n >> 3
    .endr
    .set .Lfields, (.Llow_%q0 << 13) + (.Lhigh_%q0 << 22) + (.Llow_%q1 << 17) + (.Lhigh_%q1 << 7)
    .inst 0xFC200D40 + .Lfields + (.Llow_%q2 << 1) + (.Lhigh_%q2 << 5))"
            : "+w"(sums)
            : "w"(a), "w"(b));
    return sums;
#else
    return sums + multiply_halves(even_bytes<i16>(a), even_bytes<i16>(b)) +
           multiply_halves(odd_bytes<i16>(a), odd_bytes<i16>(b));
#endif
}

template <ByteProduct How>
INGOT_INLINE Ints add_products(Ints sums, Ints pixels, Ints weights) {
#ifdef INGOT_AVX_BYTES
    if constexpr (How == ByteProduct::kDot) {
#if INGOT_LANES == 16
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(pixels), "v"(weights));
#else
        __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(pixels), "x"(weights));
#endif
        return sums;
    } else if constexpr (How == ByteProduct::kPairs) {
        return sums + multiply_halves(multiply_pairs(pixels, weights), splat<i32>(0x10001));
    }
#endif
    if constexpr (How == ByteProduct::kDot && kDotShift != 0) {
        return add_signed_products(sums, pixels ^ static_cast<i32>(0x80808080U), weights);
    }
    return sums + multiply_halves(even_bytes<u16>(pixels), even_bytes<i16>(weights)) +
           multiply_halves(odd_bytes<u16>(pixels), odd_bytes<i16>(weights));
}

}  // namespace ingot::INGOT_ISA
