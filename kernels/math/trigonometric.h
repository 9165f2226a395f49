// Sine, cosine and arctangent, for arguments of any size. The other trigonometric functions are made of these.
#pragma once

#include "kernels/math/float.h"

namespace ingot::INGOT_ISA {

constexpr double kHalfPi = 1.5707963267948966;

/// An angle as a number of right angles, of which the low two bits count, and a rest of at most pi / 4 either way.
template <class V>
struct Quadrant {
    BitsOf<V> turns;
    V rest;
};

/// The upper 64 bits of the product. Not every target has a wider type.
inline u64 high_product(u64 a, u64 b) {
    constexpr u64 kLow = 0xFFFFFFFF;
    const u64 middle = ((a >> 32U) * (b & kLow)) + ((a & kLow) * (b & kLow) >> 32U);
    return ((a >> 32U) * (b >> 32U)) + (middle >> 32U) + (((a & kLow) * (b >> 32U) + (middle & kLow)) >> 32U);
}

/// Multiplies by 2 / pi in fixed point, with only the 192 bits of it that neither give whole circles nor vanish.
inline Quadrant<double> quadrant_of(double x) {
    static constexpr u64 kTwoOverPi[] = {0,
                                         0xA2F9836E4E441529,
                                         0xFC2757D1F534DDC0,
                                         0xDB6295993C439041,
                                         0xFE5163ABDEBBC561,
                                         0xB7246E3A424DD2E0,
                                         0x06492EEA09D1921C,
                                         0xFE1DEB1CB129A73E,
                                         0xE88235F52EBB4484,
                                         0xE99C7026B45F7E41,
                                         0x3991D639835339F4,
                                         0x9C845F8BBDF9283B,
                                         0x1FF897FFDE05980F,
                                         0xEF2F118B5A0A6D1F,
                                         0x6D367ECF27CB09B7,
                                         0x4F463F669E5FEA2D,
                                         0x7527BAC7EBE5F17B,
                                         0x3D0739F78A5292EA,
                                         0x6BFB5FB11F8D5D08,
                                         0x56033046FC7B6BAB};
    if (!(abs(x) > kHalfPi / 2 && abs(x) < kInfinity<double>)) {
        return {.turns = 0, .rest = abs(x) < 1 ? x : kNaN<double>};
    }
    const auto bits = bit_cast<u64>(abs(x));
    const u64 mantissa = (bits & ((u64{1} << 52U) - 1)) | (u64{1} << 52U);
    const u64 first_bit = (bits >> 52U) - 1075 + 62;
    const auto word = [&](u64 position) {
        const u64* pair = kTwoOverPi + (first_bit / 64) + position;
        return (pair[0] << (first_bit % 64)) | (pair[1] >> 1U >> (63 - (first_bit % 64)));
    };
    const u64 carried = high_product(mantissa, word(2));
    const u64 low = (mantissa * word(1)) + carried;
    const u64 high = (mantissa * word(0)) + high_product(mantissa, word(1)) + (low < carried ? 1 : 0);
    const auto whole = static_cast<i64>((high + (u64{1} << 61U)) >> 62U);
    const double fraction = static_cast<double>(static_cast<i64>(high << 2U | low >> 62U)) * 0x1p-64 +
                            static_cast<double>(low << 2U) * 0x1p-128;
    return {.turns = x < 0 ? -whole : whole, .rest = fraction * (x < 0 ? -kHalfPi : kHalfPi)};
}

/// The sine of `x` plus `extra_turns` right angles.
inline double turned_sine(double x, int extra_turns) {
    const auto [own_turns, rest] = quadrant_of(x);
    const i64 turns = own_turns + extra_turns;
    const bool cosine = (turns & 1) != 0;
    double sum = 1;
    for (int order = cosine ? 18 : 19; order > 1; order -= 2) {
        sum = 1 - sum * (rest * rest / (order * (order - 1)));
    }
    return ((turns & 2) != 0 ? -sum : sum) * (cosine ? 1 : rest);
}

template <Single V>
INGOT_INLINE V turned_sine(V x, int extra_turns) {
    // Below this, double precision finds the rest: the first part of pi / 2 is so short that its product is exact.
    constexpr float kLimit = 0x1p24F;
    const auto wide = convert<double>(x);
    const auto whole = (wide * (1 / kHalfPi) + 0x1.8p52) - 0x1.8p52;
    const V rest = convert<float>((wide - whole * 0x1.921fb5p+0) - whole * 0x1.110b4611a6263p-26);
    const auto turns = convert<i32>(convert<float>(whole)) + extra_turns;
    const V sine = rest * polynomial(rest * rest, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
    const V cosine = polynomial(rest * rest, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
    V result = select((turns & 1) != 0, cosine, sine);
    result = select((turns & 2) != 0, -result, result);
    if constexpr (Vector<V>) {
        if (fold_lanes(abs(x) >= kLimit, [](auto a, auto b) { return a | b; }) != 0) {
            for (int lane = 0; lane < kLanes; ++lane) {
                result[lane] = turned_sine(static_cast<float>(x[lane]), extra_turns);
            }
        }
        return result;
    } else {
        return abs(x) >= kLimit ? static_cast<float>(turned_sine(wide, extra_turns)) : result;
    }
}

template <Real V>
INGOT_INLINE V sin(V x) {
    return turned_sine(x, 0);
}

template <Real V>
INGOT_INLINE V cos(V x) {
    return turned_sine(x, 1);
}

template <Real V>
INGOT_INLINE V atan(V x) {
    using T = Element<V>;
    // Measured from the nearest of 0, pi / 4 and pi / 2, the tangent is at most tan(pi / 8).
    const V magnitude = abs(x);
    const auto low = magnitude < T(0.41421356);
    const auto high = magnitude > T(2.41421356);
    const V tangent =
        select(low, magnitude, select(high, filled<V>(-1), magnitude - 1) / select(high, magnitude, magnitude + 1));
    const V base = select(low, V{}, select(high, filled<V>(T(kHalfPi)), filled<V>(T(kHalfPi / 2))));
    V tail{};
    for (int order = kSame<T, float> ? 19 : 43; order > 1; order -= 2) {
        tail = (T(1) / T(order) - tail) * (tangent * tangent);
    }
    return copy_sign(base + (tangent - tangent * tail), x);
}

}  // namespace ingot::INGOT_ISA
