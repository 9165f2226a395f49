// The exact scalar functions. Each takes scalars, and vectors too where ir/expr/scalar.h says so.
#pragma once

#include "kernels/math/integers.h"
#include "kernels/simd/vector.h"

namespace ingot::INGOT_ISA {

template <class V>
concept Real = kSame<Element<V>, float> || kSame<Element<V>, double>;

i32 integer_as_wide_as(float);
i64 integer_as_wide_as(double);

template <Real V>
using BitsOf = Like<decltype(integer_as_wide_as(Element<V>{})), V>;

template <class T>
constexpr T kInfinity = static_cast<T>(__builtin_inff());
template <class T>
constexpr T kNaN = static_cast<T>(__builtin_nanf(""));

// Signed overflow wraps: generated code and the compiler are both built with -fwrapv.
template <class V>
INGOT_INLINE V add(V a, V b) {
    return static_cast<V>(a + b);
}
template <class V>
INGOT_INLINE V subtract(V a, V b) {
    return static_cast<V>(a - b);
}
template <class V>
INGOT_INLINE V multiply(V a, V b) {
    return static_cast<V>(a * b);
}
template <class V>
INGOT_INLINE V negate(V a) {
    return static_cast<V>(-a);
}

template <class V>
INGOT_INLINE V divide(V a, V b) {
    if constexpr (Real<V>) {
        return a / b;
    } else {
        return truncated_div(a, b);
    }
}

/// On Windows, comparing 32-bit lanes gives lanes of `long`, which templates do not take for those of `Vec<bool>`.
/// Comparing doubles gives wider ones.
template <class Mask>
INGOT_INLINE auto as_bools(Mask mask) {
    if constexpr (sizeof(Mask) == sizeof(Vec<bool>)) {
        return bit_cast<Vec<bool>>(mask);
    } else if constexpr (sizeof(Mask) == sizeof(Vec<double>)) {
        return __builtin_convertvector(mask, Vec<bool>);
    } else {
        return mask;
    }
}

template <class V>
INGOT_INLINE auto less(V a, V b) {
    return as_bools(a < b);
}
template <class V>
INGOT_INLINE auto less_equal(V a, V b) {
    return as_bools(a <= b);
}
template <class V>
INGOT_INLINE auto equal(V a, V b) {
    return as_bools(a == b);
}
template <class V>
INGOT_INLINE auto is_nan(V a) {
    return as_bools(a != a);  // NOLINT(misc-redundant-expression)
}

template <class Condition, class V>
INGOT_INLINE V select(Condition condition, V if_true, V if_false) {
    if constexpr (Vector<Condition> && sizeof(Condition) < sizeof(V)) {
        return __builtin_convertvector(condition, Vec<i64>) ? if_true : if_false;
    } else {
        return condition ? if_true : if_false;
    }
}

/// A NaN on either side is the result. Against a constant `b` this is one instruction.
template <class V>
INGOT_INLINE V maximum(V a, V b) {
    return select(is_nan(b), b, select(a < b, b, a));
}
template <class V>
INGOT_INLINE V minimum(V a, V b) {
    return select(is_nan(b), b, select(b < a, b, a));
}

template <class V>
INGOT_INLINE V bit_and(V a, V b) {
    return static_cast<V>(a & b);
}
template <class V>
INGOT_INLINE V bit_or(V a, V b) {
    return static_cast<V>(a | b);
}
template <class V>
INGOT_INLINE V bit_xor(V a, V b) {
    return static_cast<V>(a ^ b);
}

/// Shifting by the type's width or more shifts everything out.
template <class T>
INGOT_INLINE T shift_left(T a, T count) {
    return static_cast<u64>(count) < 64 ? static_cast<T>(static_cast<u64>(a) << count) : T(0);
}
template <class T>
INGOT_INLINE T shift_right(T a, T count) {
    constexpr u64 kWidth = 8 * sizeof(T);
    return static_cast<T>(static_cast<u64>(count) < kWidth ? a >> count : a >> (kWidth - 1) >> 1);
}
template <Vector V>
INGOT_INLINE V shift_left(V a, V count) {
    return select((count & ~31) == 0, a << (count & 31), V{});
}
template <Vector V>
INGOT_INLINE V shift_right(V a, V count) {
    return a >> select((count & ~31) == 0, count, filled<V>(31));
}

/// Wraps like repeated multiplication. A negative exponent gives the quotient, cut towards zero.
template <class T>
T integer_power(T base, T exponent) {
    if (exponent < T(1) && exponent != T(0) && base != T(1) && base != T(-1)) {
        return 0;
    }
    u64 result = 1;
    auto square = static_cast<u64>(base);
    for (auto bits = static_cast<u64>(exponent); bits != 0; bits >>= 1U) {
        result *= (bits & 1U) != 0 ? square : 1;
        square *= square;
    }
    return static_cast<T>(result);
}

template <Real V>
INGOT_INLINE V copy_sign(V magnitude, V sign) {
    const auto sign_bit = bit_cast<BitsOf<V>>(filled<V>(-0.0F));
    return bit_cast<V>((bit_cast<BitsOf<V>>(magnitude) & ~sign_bit) | (bit_cast<BitsOf<V>>(sign) & sign_bit));
}

template <class V>
INGOT_INLINE V abs(V a) {
    if constexpr (Real<V>) {
        return copy_sign(a, V{});
    } else {
        return select(a < V{}, negate(a), a);
    }
}

/// To the nearest integer, ties to even. SSE2 has no instruction for it, so the fraction is pushed out by an addition.
template <Real V>
INGOT_INLINE V round_even(V a) {
    const auto whole = filled<V>(kSame<Element<V>, float> ? 0x1p23F : 0x1p52F);
    const V magnitude = abs(a);
    return select(magnitude < whole, copy_sign((magnitude + whole) - whole, a), a);
}

template <Real V>
INGOT_INLINE V floor(V a) {
    const V nearest = round_even(a);
    return select(a < nearest, nearest - 1, nearest);
}

template <Real V>
INGOT_INLINE V ceil(V a) {
    return -floor(-a);
}

template <Real V>
INGOT_INLINE V sqrt(V a) {
#ifdef __clang__
    return __builtin_elementwise_sqrt(a);
#else
    return static_cast<V>(__builtin_sqrt(a));
#endif
}

/// Has the sign of `a`, like C's `%` and `fmod`. Exact.
template <class T>
T remainder(T a, T b) {
    if constexpr (Real<T>) {
        T rest = abs(a);
        const T divisor = abs(b);
        if (!(rest < kInfinity<T>) || !(divisor > 0)) {
            return kNaN<T>;
        }
        T step = divisor;
        while (step * 2 <= rest && step < kInfinity<T>) {
            step *= 2;
        }
        while (rest >= divisor) {
            rest -= rest >= step ? step : 0;
            step /= 2;
        }
        return copy_sign(rest, a);
    } else {
        return truncated_mod(a, b);
    }
}

/// A real is cut towards zero. To i64 and to i32 or narrower, what does not fit that type (NaN too) becomes its lowest
/// value, as on x86; narrower types then keep the low bits. Every target and the folder agree on this.
template <class To, class V>
INGOT_INLINE Like<To, V> convert(V value) {
    if constexpr (kSame<To, bool>) {
        if constexpr (Vector<V>) {
            return __builtin_convertvector(value != 0, Vec<i32>);
        } else {
            return value != 0;
        }
    } else if constexpr (Real<V> && !Real<To> && !kSame<To, i32> && !kSame<To, i64>) {
        if constexpr (sizeof(To) < 4) {
            return convert<To>(convert<i32>(value));
        } else {
            return value >= 0x1p63F ? To(convert<i64>(value - 0x1p63F)) ^ To(u64{1} << 63U) : To(convert<i64>(value));
        }
    } else {
        if constexpr (Real<V> && !Real<To>) {
            const auto limit = filled<V>(kSame<To, i32> ? 0x1p31F : 0x1p63F);
            value = select(abs(value) < limit, value, -limit);
        }
        if constexpr (Vector<V>) {
            return __builtin_convertvector(value, Vec<To>);
        } else {
            return static_cast<To>(value);
        }
    }
}

}  // namespace ingot::INGOT_ISA
