// Integer arithmetic that never traps. Symbolic sizes are evaluated with these, in the compiler and at run time.
#pragma once

#include "contract/base.h"

namespace ingot::INGOT_ISA {

/// Rounds towards zero. Dividing by zero gives zero, and the lowest number divided by -1 wraps.
template <class T>
INGOT_INLINE constexpr T truncated_div(T a, T b) {
    if (T(-1) < T(0) && b == T(-1)) {
        return static_cast<T>(u64{0} - static_cast<u64>(a));
    }
    return b == 0 ? T(0) : static_cast<T>(a / b);
}

template <class T>
INGOT_INLINE constexpr T truncated_mod(T a, T b) {
    return b == 0 || (T(-1) < T(0) && b == T(-1)) ? T(0) : static_cast<T>(a % b);
}

INGOT_INLINE constexpr i64 floor_div(i64 a, i64 b) {
    return truncated_div(a, b) - static_cast<i64>(truncated_mod(a, b) != 0 && (a < 0) != (b < 0));
}

/// The same where neither is negative, which is cheaper.
INGOT_INLINE constexpr i64 natural_div(i64 a, i64 b) { return static_cast<i64>(truncated_div<u64>(a, b)); }

INGOT_INLINE constexpr i64 ceil_div(i64 a, i64 b) { return natural_div(a + b - 1, b); }
INGOT_INLINE constexpr i64 min(i64 a, i64 b) { return a < b ? a : b; }
INGOT_INLINE constexpr i64 max(i64 a, i64 b) { return a < b ? b : a; }
INGOT_INLINE constexpr i64 broadcast(i64 a, i64 b) { return a == 1 ? b : a; }

}  // namespace ingot::INGOT_ISA
