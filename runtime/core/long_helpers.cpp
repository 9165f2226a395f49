// The names and conventions by which a 32-bit compiler calls arch/long_arithmetic.h.
#include "runtime/arch/long_arithmetic.h"
#include "runtime/core/own_names.h"

namespace ingot::runtime {

#ifdef __i386__
#define INGOT_HELPER(Type, name, part)                                                          \
    Type __stdcall own##name(Type number, Type divisor) __asm__(INGOT_SYMBOL(INGOT_OWN(name))); \
    Type __stdcall own##name(Type number, Type divisor) { return divide_long(number, divisor).part; }

INGOT_HELPER(i64, _alldiv, quotient)
INGOT_HELPER(i64, _allrem, remainder)
INGOT_HELPER(u64, _aulldiv, quotient)
INGOT_HELPER(u64, _aullrem, remainder)

#elif defined(__arm__)
// These take and return everything in the integer registers, a quotient before its remainder.
#define INGOT_HELPER(Result, name) extern "C" __attribute__((pcs("aapcs"))) Result INGOT_OWN(name)

using TwoLongs = u64 __attribute__((vector_size(16)));

namespace {

template <class T>
u64 in_two_words(Division<T> result) {
    return static_cast<u64>(result.remainder) << 32U | static_cast<u32>(result.quotient);
}

template <class T>
TwoLongs in_four_words(Division<T> result) {
    return {static_cast<u64>(result.quotient), static_cast<u64>(result.remainder)};
}

}  // namespace

// clang-format off
INGOT_HELPER(u32, __aeabi_uidiv)(u32 a, u32 b) { return divide_words(a, b).quotient; }
INGOT_HELPER(i32, __aeabi_idiv)(i32 a, i32 b) { return static_cast<i32>(divide_long(i64{a}, i64{b}).quotient); }
INGOT_HELPER(u64, __aeabi_uidivmod)(u32 a, u32 b) { return in_two_words(divide_words(a, b)); }
INGOT_HELPER(u64, __aeabi_idivmod)(i32 a, i32 b) { return in_two_words(divide_long(i64{a}, i64{b})); }
INGOT_HELPER(TwoLongs, __aeabi_uldivmod)(u64 a, u64 b) { return in_four_words(divide_long(a, b)); }
INGOT_HELPER(TwoLongs, __aeabi_ldivmod)(i64 a, i64 b) { return in_four_words(divide_long(a, b)); }
INGOT_HELPER(double, __aeabi_ul2d)(u64 a) { return double_of(a); }
INGOT_HELPER(float, __aeabi_ul2f)(u64 a) { return float_of(a); }
INGOT_HELPER(double, __aeabi_l2d)(i64 a) { return (a < 0 ? -1 : 1) * double_of(magnitude_of(a)); }
INGOT_HELPER(float, __aeabi_l2f)(i64 a) { return (a < 0 ? -1.0F : 1.0F) * float_of(magnitude_of(a)); }
INGOT_HELPER(u64, __aeabi_d2ulz)(double a) { return long_of(a); }
INGOT_HELPER(u64, __aeabi_f2ulz)(float a) { return long_of(a); }
INGOT_HELPER(i64, __aeabi_d2lz)(double a) { return signed_long_of(a); }
INGOT_HELPER(i64, __aeabi_f2lz)(float a) { return signed_long_of(a); }
// clang-format on

#elif defined(__wasm__)
// For the check whether a product of 64 bits overflows. The optimizer would see what this is, and make it call itself.
extern "C" [[clang::optnone]] __uint128_t INGOT_OWN(__multi3)(__uint128_t a, __uint128_t b) {
    constexpr u64 kLow = 0xFFFFFFFF;
    const auto x = static_cast<u64>(a);
    const auto y = static_cast<u64>(b);
    const u64 middle = (x >> 32U) * (y & kLow) + ((x & kLow) * (y & kLow) >> 32U);
    const u64 carry = ((x & kLow) * (y >> 32U) + (middle & kLow)) >> 32U;
    const u64 high = (x >> 32U) * (y >> 32U) + (middle >> 32U) + carry;
    return static_cast<__uint128_t>(high + static_cast<u64>(a >> 64U) * y + static_cast<u64>(b >> 64U) * x) << 64U |
           x * y;
}
#endif

}  // namespace ingot::runtime
