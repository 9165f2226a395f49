// Transcendental functions in double precision, from their series. Scalars only.
#pragma once

#include "kernels/math/arithmetic.h"

namespace ingot::INGOT_ISA {

// ln 2 in two parts, the first so short that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

/// `exp(x) - 1` for `|x| < 1`.
inline double exp_series(double x) {
    double sum = 0;
    for (int order = 18; order > 0; --order) {
        sum = (sum * x + x) / order;
    }
    return sum;
}

inline double exp(double x) {
    if (!(abs(x) < 800)) {
        return x < 0 ? 0 : x * kInfinity<double>;
    }
    const double power = round_even(x / (kLn2High + kLn2Low));
    const auto whole = static_cast<i64>(power);
    const auto two_to_the = [](i64 exponent) { return bit_cast<double>((exponent + 1023) << 52); };
    return (1 + exp_series((x - power * kLn2High) - power * kLn2Low)) * two_to_the(whole / 2) *
           two_to_the(whole - whole / 2);
}

inline double expm1(double x) { return abs(x) < 1 ? copy_sign(exp_series(x), x) : exp(x) - 1; }

/// A positive finite number as `2^exponent * (1 + fraction)`, with `1 + fraction` between sqrt(1/2) and sqrt(2).
template <class V>
struct Binade {
    V exponent;
    V fraction;
};

inline Binade<double> binade_of(double x) {
    const bool denormal = x < 0x1p-1022;
    constexpr i64 kRootHalf = bit_cast<i64>(0.7071067811865476);
    const i64 bits = bit_cast<i64>(denormal ? x * 0x1p54 : x) - kRootHalf;
    return {.exponent = static_cast<double>((bits >> 52) - (denormal ? 54 : 0)),
            .fraction = bit_cast<double>((bits & ((i64{1} << 52) - 1)) + kRootHalf) - 1};
}

/// `2 atanh(s) / s - 2`, for `|s| < 0.18`.
inline double atanh_tail(double s) {
    double tail = 0;
    for (int order = 23; order > 1; order -= 2) {
        tail = (tail + 2.0 / order) * s * s;
    }
    return tail;
}

inline double log(double x) {
    if (!(x > 0 && x < kInfinity<double>)) {
        return select(x == 0, -kInfinity<double>, x < 0 ? kNaN<double> : x);
    }
    const auto [exponent, f] = binade_of(x);
    const double s = f / (f + 2);  // log(1 + f) = 2 atanh(s), and 2 s = f - f s
    return exponent * kLn2High + (exponent * kLn2Low + (s * (atanh_tail(s) - f) + f));
}

inline double sigmoid(double x) { return 1 / (1 + exp(-x)); }

inline double tanh(double x) {
    const double grown = expm1(2 * minimum(abs(x), 20.0));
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
