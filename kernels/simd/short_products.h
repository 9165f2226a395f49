// Sums of products of 16-bit numbers, two to a 32-bit lane, and the rounding that makes them.
#pragma once

#include "kernels/simd/byte_products.h"

namespace ingot::INGOT_ISA {

using Shorts = HalvesOf<i16>::Type;

/// `sums` plus the products of the low halves and of the high halves. All lanes of `pair` are equal.
using WordProduct = Ints(Ints sums, Ints pair, Ints weights);

#ifdef INGOT_AVX_BYTES
constexpr bool kHasShortDot = true;
#else
constexpr bool kHasShortDot = false;
#endif

/// Exact, unless a sum leaves 32 bits. Then it wraps. Without `UsesDot` it is the portable twin of VNNI.
template <bool UsesDot>
INGOT_INLINE Ints add_short_products(Ints sums, Ints pair, Ints weights) {
#ifdef INGOT_AVX_BYTES
    if constexpr (UsesDot) {
#if INGOT_LANES == 16
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(pair), "v"(weights));
#else
        __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(pair), "x"(weights));
#endif
        return sums;
    }
#elif defined(INGOT_NEON_BYTES)
    __asm__("smlal %0.4s, %1.4h, %3.h[0]\nsmlal %0.4s, %2.4h, %3.h[1]"
            : "+&w"(sums)
            : "w"(__builtin_convertvector(weights, Vec<i16>)), "w"(__builtin_convertvector(weights >> 16, Vec<i16>)),
              "x"(pair));
    return sums;
#endif
    return bit_cast<Ints>(bit_cast<Vec<u32>>(sums) + bit_cast<Vec<u32>>(multiply_halves(pair, weights)));
}

/// `Add` for each vector of a line.
template <WordProduct* Add, int Vectors>
INGOT_INLINE void add_to_row(Ints (&sums)[Vectors], Ints pair, const Ints (&line)[Vectors]) {
#if INGOT_LANES == 8 && defined(INGOT_AVX_BYTES)
    // Two products and then two sums. Where those alternate, Zen 3 gives more sums to the pipes that can multiply.
    if constexpr (Add == add_short_products<false> && Vectors == 2) {
        Ints products[2];
        __asm__("vpmaddwd %2, %3, %0\nvpmaddwd %2, %4, %1"
                : "=&x"(products[0]), "=x"(products[1])
                : "x"(pair), "x"(line[0]), "x"(line[1]));
        sums[0] += products[0];
        sums[1] += products[1];
        return;
    }
#endif
    unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA { sums[vector] = Add(sums[vector], pair, line[vector]); });
}

/// `codes * fraction / 32768`, to the nearest. Ties go up.
INGOT_INLINE Shorts times_fraction(Shorts codes, i16 fraction) {
    const Shorts fractions = Shorts{} + fraction;
#ifdef INGOT_AVX_BYTES
    __asm__("vpmulhrsw %2, %1, %0" : "=v"(codes) : "v"(codes), "v"(fractions));
    return codes;
#elif defined(INGOT_NEON_BYTES)
    __asm__("sqrdmulh %0.8h, %1.8h, %2.8h" : "=w"(codes) : "w"(codes), "w"(fractions));
    return codes;
#elif defined(__wasm_simd128__)
    return __builtin_wasm_q15mulr_sat_s_i16x8(codes, fractions);
#else
    const Ints in_low_half = bit_cast<Ints>(fractions) & 0xFFFF;
    const Ints low = (multiply_halves(bit_cast<Ints>(codes), in_low_half) + 0x4000) >> 15;
    const Ints high = (multiply_halves(bit_cast<Ints>(codes), in_low_half << 16) + 0x4000) << 1;
    return bit_cast<Shorts>((low & 0xFFFF) | (high & ~0xFFFF));
#endif
}

/// The low or the high half of each lane, first of `a` and then of `b`.
template <int Half, int... Lane>
INGOT_INLINE Ints halves_in_order(Ints a, Ints b) {
    if constexpr (sizeof...(Lane) < 2 * kLanes) {
        return halves_in_order<Half, Lane..., sizeof...(Lane)>(a, b);
    } else {
        return bit_cast<Ints>(__builtin_shufflevector(bit_cast<Shorts>(a), bit_cast<Shorts>(b), (2 * Lane + Half)...));
    }
}

/// The low 16 bits of each lane are the nearest whole number to that product.
INGOT_INLINE Ints low_bits_of_rounded(Floats values, Floats factors) {
    return bit_cast<Ints>(values * factors + 0x1.8p23F);
}

/// The nearest 16-bit integers to `a * factor` and then to `b * factor`.
INGOT_INLINE Ints shorts_in_order(Floats a, Floats b, Floats factor) {
#if INGOT_LANES == 8 && defined(__AVX2__)
    const auto packed = bit_cast<HalvesOf<i64>::Type>(
        __builtin_ia32_packssdw256(__builtin_ia32_cvtps2dq256(a * factor), __builtin_ia32_cvtps2dq256(b * factor)));
    return bit_cast<Ints>(__builtin_shufflevector(packed, packed, 0, 2, 1, 3));
#else
    return halves_in_order<0>(low_bits_of_rounded(a, factor), low_bits_of_rounded(b, factor));
#endif
}

/// The same, where each word has one lane of `low` and that lane of `high`.
INGOT_INLINE Ints shorts_in_pairs(Floats low, Floats low_factor, Floats high, Floats high_factor) {
    return (low_bits_of_rounded(low, low_factor) & 0xFFFF) | low_bits_of_rounded(high, high_factor) << 16;
}

// Only with `kBfloatDotProduct`. The variant for tests has 16 lanes too, and runs the portable twins.
#if INGOT_LANES == 16 || defined(INGOT_NEON_BYTES)
constexpr bool kHasBfloatDot = true;
#else
constexpr bool kHasBfloatDot = false;
#endif

/// The sums are the bits of floats.
INGOT_INLINE Ints add_widened_bfloat_products(Ints sums, Ints pair, Ints weights) {
    const auto high = [](Ints words) { return bit_cast<Floats>(words & ~0xFFFF); };
    return bit_cast<Ints>(bit_cast<Floats>(sums) + high(pair) * high(weights) + high(pair << 16) * high(weights << 16));
}

INGOT_INLINE Ints add_bfloat_products(Ints sums, Ints pair, Ints weights) {
#if INGOT_LANES == 16 && defined(INGOT_AVX_BYTES)
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(pair), "v"(weights));
    return sums;
#elif defined(INGOT_NEON_BYTES)
    __asm__(".arch_extension bf16\nbfdot %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(pair), "w"(weights));
    return sums;
#else
    return add_widened_bfloat_products(sums, pair, weights);
#endif
}

/// The nearest bfloat16 to each of `a` and then of `b`.
INGOT_INLINE Ints bfloats_in_order(Floats a, Floats b) {
#if INGOT_LANES == 16 && defined(INGOT_AVX_BYTES)
    Ints both;
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both) : "v"(a), "v"(b));
    return both;
#else
    const auto rounded = [](Floats values) {
        constexpr i32 kQuiet = 0x400000;
        const auto bits = bit_cast<Ints>(values);
        return (bits & 0x7FFFFFFF) > 0x7F800000 ? bits | kQuiet : bits + 0x7FFF + (bits >> 16 & 1);
    };
    return halves_in_order<1>(rounded(a), rounded(b));
#endif
}

/// The same for one vector.
INGOT_INLINE Vec<u16> to_bfloats(Floats values) {
    Vec<u16> halves;
#if INGOT_LANES == 16 && defined(INGOT_AVX_BYTES)
    __asm__("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(values));
#else
    const Ints both = bfloats_in_order(values, values);
    __builtin_memcpy(&halves, &both, sizeof(halves));
#endif
    return halves;
}

/// The same, where each word has one lane of `low` and that lane of `high`.
template <int... Lane>
INGOT_INLINE Ints bfloats_in_pairs(Floats low, Floats high) {
    if constexpr (sizeof...(Lane) < 2 * kLanes) {
        return bfloats_in_pairs<Lane..., sizeof...(Lane)>(low, high);
    } else {
        const auto both = bit_cast<Shorts>(bfloats_in_order(low, high));
        return bit_cast<Ints>(__builtin_shufflevector(both, both, (Lane / 2 + Lane % 2 * kLanes)...));
    }
}

}  // namespace ingot::INGOT_ISA
