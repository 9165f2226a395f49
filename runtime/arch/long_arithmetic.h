// Division and conversion of 64-bit integers, from what a 32-bit processor has.
#pragma once

#include "contract/base.h"

namespace ingot::runtime {

template <class T>
struct Division {
    T quotient;
    T remainder;
};

/// A bit at a time. The divisor is not zero.
template <class T>
INGOT_INLINE Division<T> divide_by_shifting(T number, T divisor) {
    T quotient = 0;
    for (int shift = __builtin_clzll(divisor) - __builtin_clzll(number | 1U); shift >= 0; --shift) {
        const bool goes_in = number >= divisor << shift;
        number -= goes_in ? divisor << shift : 0;
        quotient = quotient << 1U | (goes_in ? 1 : 0);
    }
    return {.quotient = quotient, .remainder = number};
}

INGOT_INLINE Division<u32> divide_words(u32 number, u32 divisor) {
#ifdef __i386__
    return {.quotient = number / divisor, .remainder = number % divisor};
#else
    return divide_by_shifting(number, divisor);  // Cortex-A8 and A9 have no instruction for it
#endif
}

/// Nearly all that a run divides are sizes, which fit in a word.
INGOT_INLINE Division<u64> divide_long(u64 number, u64 divisor) {
    if ((number | divisor) >> 32U != 0) {
        return divide_by_shifting(number, divisor);
    }
    const auto [quotient, remainder] = divide_words(static_cast<u32>(number), static_cast<u32>(divisor));
    return {.quotient = quotient, .remainder = remainder};
}

INGOT_INLINE u64 magnitude_of(i64 number) { return number < 0 ? -static_cast<u64>(number) : number; }

INGOT_INLINE Division<i64> divide_long(i64 number, i64 divisor) {
    const auto [quotient, remainder] = divide_long(magnitude_of(number), magnitude_of(divisor));
    return {.quotient = static_cast<i64>((number < 0) != (divisor < 0) ? -quotient : quotient),
            .remainder = static_cast<i64>(number < 0 ? -remainder : remainder)};
}

/// Both halves are exact, so only their sum rounds.
INGOT_INLINE double double_of(u64 number) {
    return (static_cast<double>(static_cast<u32>(number >> 32U)) * 0x1p32) + static_cast<u32>(number);
}

/// The bits that a double would round away become one that only breaks ties, or the number would be rounded twice.
INGOT_INLINE float float_of(u64 number) {
    constexpr u64 kLowBits = 0x7FF;
    const bool is_too_long = number >> 53U != 0 && (number & kLowBits) != 0;
    return static_cast<float>(double_of(is_too_long ? (number & ~kLowBits) | (kLowBits + 1) : number));
}

/// Cut towards zero. The number is in range.
INGOT_INLINE u64 long_of(double number) {
    const auto high = static_cast<u32>(number * 0x1p-32);
    return u64{high} << 32U | static_cast<u32>(number - (high * 0x1p32));
}

INGOT_INLINE i64 signed_long_of(double number) {
    return static_cast<i64>(number < 0 ? -long_of(-number) : long_of(number));
}

}  // namespace ingot::runtime
