// Transcendental functions in double precision, from their series. All but `erf` take vectors too.
#pragma once

#include "kernels/math/arithmetic.h"

namespace ingot::INGOT_ISA {

// ln 2 in two parts, the first so short that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

template <class V>
concept Double = kSame<Element<V>, double>;

/// `first + x * (second + x * (...))`.
template <class V, class... Rest>
INGOT_INLINE V polynomial(V x, Element<V> first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return filled<V>(first);
    } else {
        return polynomial(x, rest...) * x + first;
    }
}

/// Adding this rounds to a whole number, and leaves that in the low bits.
constexpr double kDoubleRounder = 0x1.8p52;

/// For a whole `power` from -1022 to 1023.
template <Double V>
INGOT_INLINE V two_to_the(V power) {
    return bit_cast<V>(bit_cast<BitsOf<V>>(power + (kDoubleRounder + 1023)) << 52);
}

/// `exp(x)` as `2^power * (1 + excess)`.
template <Double V>
struct Growth {
    V power;
    V excess;

    INGOT_INLINE explicit Growth(V x) : power((x * 1.4426950408889634 + kDoubleRounder) - kDoubleRounder) {
        const V rest = (x - power * kLn2High) - power * kLn2Low;
        const V square = rest * rest;
        // The even and the odd terms are two chains of half the length.
        const V even = polynomial(square, 1.0 / 2, 1.0 / 24, 1.0 / 720, 1.0 / 40320, 1.0 / 3628800, 1.0 / 479001600);
        const V odd =
            polynomial(square, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880, 1.0 / 39916800, 1.0 / 6227020800);
        excess = (odd * rest + even) * square + rest;
    }
};

template <Double V>
INGOT_INLINE V exp(V x) {
    const Growth<V> growth(minimum(maximum(x, filled<V>(-800)), filled<V>(800)));
    const V half = (growth.power * 0.5 + kDoubleRounder) - kDoubleRounder;
    return (1 + growth.excess) * two_to_the(half) * two_to_the(growth.power - half);
}

/// For an argument that is NaN or between -700 and 700.
template <Double V>
INGOT_INLINE V expm1_in_range(V x) {
    const Growth<V> growth(x);
    const V scale = two_to_the(growth.power);
    return growth.excess * scale + (scale - 1);
}

template <Double V>
INGOT_INLINE V expm1(V x) {
    return select(abs(x) < 40, copy_sign(expm1_in_range(x), x), exp(x) - 1);
}

/// A positive finite number as `2^exponent * (1 + fraction)`, with `1 + fraction` between sqrt(1/2) and sqrt(2).
template <class V>
struct Binade {
    V exponent;
    V fraction;
};

template <Double V>
INGOT_INLINE Binade<V> binade_of(V x) {
    const auto denormal = x < 0x1p-1022;
    constexpr i64 kRootHalf = bit_cast<i64>(0.7071067811865476);
    const auto bits = bit_cast<BitsOf<V>>(select(denormal, x * 0x1p54, x)) - kRootHalf;
    return {.exponent = convert<double>(convert<i32>(bits >> 52)) - select(denormal, filled<V>(54), V{}),
            .fraction = bit_cast<V>((bits & ((i64{1} << 52) - 1)) + kRootHalf) - 1};
}

/// `2 atanh(s) / s - 2`, for `|s| < 0.18`.
template <Double V>
INGOT_INLINE V atanh_tail(V s) {
    return s * s *
           polynomial(s * s, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19,
                      2.0 / 21, 2.0 / 23);
}

template <Double V>
INGOT_INLINE V log(V x) {
    const auto [exponent, f] = binade_of(x);
    const V s = f / (f + 2);  // log(1 + f) = 2 atanh(s), and 2 s = f - f s
    const V result = exponent * kLn2High + (exponent * kLn2Low + (s * (atanh_tail(s) - f) + f));
    const V special = select(x == 0, filled<V>(-kInfinity<double>), select(x < 0, filled<V>(kNaN<double>), x));
    return select(x > 0, select(x < kInfinity<double>, result, x), special);
}

template <Double V>
INGOT_INLINE V sigmoid(V x) {
    return 1 / (1 + exp(-x));
}

template <Double V>
INGOT_INLINE V tanh(V x) {
    const V grown = expm1_in_range(2 * minimum(abs(x), filled<V>(20)));
    return copy_sign(grown / (grown + 2), x);
}

inline double erf(double x) {
    if (!(abs(x) < 6)) {
        return is_nan(x) ? x : copy_sign(1.0, x);
    }
    // This series has no terms of the other sign, so nothing cancels.
    double sum = x;
    double term = x;
    for (int order = 3; abs(term) > abs(sum) * 0x1p-56; order += 2) {
        term *= 2 * x * x / order;
        sum += term;
    }
    return copy_sign(minimum(abs(sum) * exp(-x * x) * 1.1283791670955126, 1.0), x);
}

}  // namespace ingot::INGOT_ISA
