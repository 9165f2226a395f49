// The ground rules of kernels/: no system header, no call to the OS, no mutable global.
//
// Everything lies in a namespace named for the instruction set that the unit is compiled for. Otherwise the linker
// would merge the variants of a template, and baseline code could end up calling AVX-512.
#pragma once

#ifndef INGOT_ISA
#define INGOT_ISA host  // inside the compiler, which folds constants with the same functions
#endif
#ifndef INGOT_LANES
#define INGOT_LANES 4
#endif

#define INGOT_INLINE [[gnu::always_inline]] inline
#define INGOT_INLINE_LAMBDA __attribute__((always_inline))

namespace ingot {

using i8 = __INT8_TYPE__;
using i16 = __INT16_TYPE__;
using i32 = __INT32_TYPE__;
using i64 = __INT64_TYPE__;
using u8 = __UINT8_TYPE__;
using u16 = __UINT16_TYPE__;
using u32 = __UINT32_TYPE__;
using u64 = __UINT64_TYPE__;

namespace INGOT_ISA {

template <class A, class B>
constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <class To, class From>
INGOT_INLINE constexpr To bit_cast(From value) {
    return __builtin_bit_cast(To, value);
}

}  // namespace INGOT_ISA
}  // namespace ingot
