// `power(x, y)` is `exp(y * log(|x|))`. The product needs more digits than the result has, because its absolute error
// becomes the result's relative one.
#pragma once

#include "kernels/math/float.h"

namespace ingot::INGOT_ISA {

/// The leading 26 bits, so that the product of two such numbers is exact.
inline double upper_half(double x) { return bit_cast<double>(bit_cast<i64>(x) & -(i64{1} << 27)); }

/// For a finite `x > 0`.
inline double positive_power(double x, double y) {
    const double rough = y * log(x);
    if (!(abs(rough) < 800)) {
        return exp(rough);
    }
    if (rough < 43 && x >= 2 && y > 0 && floor(x) == x && floor(y) == y) {
        return static_cast<double>(integer_power(static_cast<i64>(x), static_cast<i64>(y)));  // below 2^63
    }
    // log(x) = high + low, as in `log` but with the quotient `s` in two parts.
    const auto [exponent, f] = binade_of(x);
    const double s = f / (f + 2);
    const double s_high = upper_half(s);
    const double s_low = (((f - 2 * s_high) - s_high * upper_half(f)) - s_high * (f - upper_half(f))) / (f + 2);
    const double small = exponent * kLn2Low + (2 * s_low + s * atanh_tail(s));
    const double high = upper_half(exponent * kLn2High + 2 * s_high + small);
    const double low = ((exponent * kLn2High - high) + 2 * s_high) + small;

    const double lead = upper_half(y) * high;
    const double trail = (y - upper_half(y)) * high + y * low;
    const double sum = lead + trail;
    const double result = exp(sum);
    return result < kInfinity<double> ? result + result * ((lead - sum) + trail) : result;
}

template <Single V>
INGOT_INLINE V positive_power(V x, V y) {
    constexpr double kLn2 = kLn2High + kLn2Low;
    const auto [exponent, fraction] = binade_of(x);
    const auto f = convert<double>(fraction);
    const auto s = f / (f + 2);
    const auto log2 = convert<double>(exponent) +
                      s * polynomial(s * s, 1.0, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13) * (2 / kLn2);
    const auto product = convert<double>(y) * log2;
    const V rough = convert<float>(product);
    const V whole = round_even(rough);
    const auto rest = (product - convert<double>(whole)) * kLn2;
    const V scale = convert<float>(
        polynomial(rest, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320));
    const V beyond = select(rough < 0.0F, V{}, rough * kInfinity<float>);
    return select(abs(rough) < 200.0F, scale_by_power_of_two(scale, whole), beyond);
}

/// With the special cases of C's `pow`.
template <Real V>
INGOT_INLINE V power(V x, V y) {
    const V infinity = filled<V>(kInfinity<Element<V>>);
    const V magnitude = abs(x);
    // Zero, infinity and NaN give themselves or their reciprocals.
    const V limit = select(is_nan(y), y, select(y < 0, 1 / magnitude, magnitude));
    V result = select(magnitude > 0, select(magnitude < infinity, positive_power(magnitude, y), limit), limit);
    result = select(x == -1, select(is_nan(y), y, filled<V>(1)), result);
    const V with_sign = select(floor(y / 2) * 2 == y, result, copy_sign(result, x));
    const V without_sign = select(x < 0, select(x > -infinity, filled<V>(kNaN<Element<V>>), result), result);
    return select(y == 0, filled<V>(1), select(x == 1, x, select(floor(y) == y, with_sign, without_sign)));
}

}  // namespace ingot::INGOT_ISA
