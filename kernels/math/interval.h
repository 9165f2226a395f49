// Interval arithmetic: bounds on what a scalar expression gives while its operands stay within theirs.
//
// The functions have the names of those in arithmetic.h. Doubles hold the bounds of every type, bools as 0 and 1, and
// `as<T>` follows each function with what `T` would do to the result. Rounding never changes an order, so the bounds
// hold for the computed values and not only for the exact ones.
#pragma once

#include "kernels/math/arithmetic.h"

namespace ingot::INGOT_ISA {

/// Both bounds are NaN where the value may be anything, NaN too.
struct Interval {
    double low = kNaN<double>;
    double high = kNaN<double>;

    bool holds_zero() const { return !(low > 0 || high < 0); }
};

inline Interval hull(Interval a, Interval b) { return {minimum(a.low, b.low), maximum(a.high, b.high)}; }

inline Interval only(double value) { return {value, value}; }

inline Interval positions(i64 first, i64 count) {
    return {static_cast<double>(first), static_cast<double>(first + count - 1)};
}

/// An integer that may wrap, or that a double may not hold, can be anything.
template <class T>
Interval as(Interval a) {
    if constexpr (kSame<T, bool>) {
        return {a.holds_zero() ? 0.0 : 1.0, a.low == 0 && a.high == 0 ? 0.0 : 1.0};
    } else if constexpr (Real<T>) {
        return {static_cast<T>(a.low), static_cast<T>(a.high)};
    } else {
        constexpr bool kSigned = T(-1) < T(0);
        constexpr auto kLimit = static_cast<double>(i64{1} << min(52, (8 * sizeof(T)) - kSigned));
        const auto whole = [](double bound) { return static_cast<double>(static_cast<i64>(bound)); };
        return a.low >= (kSigned ? -kLimit : 0) && a.high < kLimit ? Interval{whole(a.low), whole(a.high)} : Interval{};
    }
}

template <class Function>
Interval over_corners(Interval a, Interval b, Function function) {
    const auto side = [&](double first) { return hull(only(function(first, b.low)), only(function(first, b.high))); };
    return hull(side(a.low), side(a.high));
}

inline Interval negate(Interval a) { return {-a.high, -a.low}; }
inline Interval abs(Interval a) { return {maximum(maximum(a.low, -a.high), 0.0), maximum(-a.low, a.high)}; }
inline Interval floor(Interval a) { return {floor(a.low), floor(a.high)}; }
inline Interval tanh(Interval a) { return is_nan(a.low) ? a : Interval{-1, 1}; }
inline Interval minimum(Interval a, Interval b) { return {minimum(a.low, b.low), minimum(a.high, b.high)}; }
inline Interval maximum(Interval a, Interval b) { return {maximum(a.low, b.low), maximum(a.high, b.high)}; }

inline Interval add(Interval a, Interval b) {
    return over_corners(a, b, [](double x, double y) { return x + y; });
}
inline Interval subtract(Interval a, Interval b) { return add(a, negate(b)); }

inline Interval multiply(Interval a, Interval b) {
    const auto is_undefined = [](Interval x, Interval y) { return x.holds_zero() && abs(y).high == kInfinity<double>; };
    return is_undefined(a, b) || is_undefined(b, a) ? Interval{}
                                                    : over_corners(a, b, [](double x, double y) { return x * y; });
}

inline Interval divide(Interval a, Interval b) {
    return b.holds_zero() ? Interval{} : over_corners(a, b, [](double x, double y) { return x / y; });
}

inline Interval floor_div(Interval a, Interval b) { return floor(divide(a, b)); }

inline Interval less(Interval a, Interval b) { return {a.high < b.low ? 1.0 : 0.0, a.low >= b.high ? 0.0 : 1.0}; }
inline Interval less_equal(Interval a, Interval b) { return {a.high <= b.low ? 1.0 : 0.0, a.low > b.high ? 0.0 : 1.0}; }
inline Interval equal(Interval a, Interval b) { return minimum(less_equal(a, b), less_equal(b, a)); }

inline Interval select(Interval condition, Interval if_true, Interval if_false) {
    if (condition.high == 0) {
        return if_false;
    }
    return condition.holds_zero() ? hull(if_true, if_false) : if_true;
}

}  // namespace ingot::INGOT_ISA
