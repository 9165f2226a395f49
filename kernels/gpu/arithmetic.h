// The functions that ir/expr/scalar.h lists, each as NAME_TYPE, with the meanings of kernels/math/arithmetic.h. A bool
// is a u8.
//
// There is no float64, which OpenCL leaves optional: such work stays on the host.
#pragma once

#include "kernels/gpu/portable.h"

#define GPU_ORDER_FUNCTIONS(T)                                               \
    GPU_FUNCTION u8 less_##T(T a, T b) { return a < b; }                     \
    GPU_FUNCTION u8 less_equal_##T(T a, T b) { return a <= b; }              \
    GPU_FUNCTION u8 equal_##T(T a, T b) { return a == b; }                   \
    GPU_FUNCTION T maximum_##T(T a, T b) { return b != b || a < b ? b : a; } \
    GPU_FUNCTION T minimum_##T(T a, T b) { return b != b || b < a ? b : a; } \
    /* Whether `a` at `i` is a better extreme than `b` at `j`. */            \
    GPU_FUNCTION u8 wins_##T(T a, i64 i, T b, i64 j, u8 largest, u8 last) {  \
        if (a == b || (a != a && b != b)) {                                  \
            return last ? i > j : i < j;                                     \
        }                                                                    \
        return a != a || (largest ? b < a : a < b);                          \
    }

// Signed overflow is undefined in OpenCL, so sums wrap in the unsigned type U.
#define GPU_INTEGER_FUNCTIONS(T, U)                                                                              \
    GPU_ORDER_FUNCTIONS(T)                                                                                       \
    GPU_FUNCTION T add_##T(T a, T b) { return (T)((U)a + (U)b); }                                                \
    GPU_FUNCTION T subtract_##T(T a, T b) { return (T)((U)a - (U)b); }                                           \
    GPU_FUNCTION T multiply_##T(T a, T b) { return (T)((U)a * (U)b); }                                           \
    GPU_FUNCTION T negate_##T(T a) { return (T)(0 - (U)a); }                                                     \
    GPU_FUNCTION T abs_##T(T a) { return a < 0 ? negate_##T(a) : a; }                                            \
    GPU_FUNCTION T divide_##T(T a, T b) { return b == 0 ? 0 : (b < 0 && b == (T) - 1 ? negate_##T(a) : a / b); } \
    GPU_FUNCTION T remainder_##T(T a, T b) { return b == 0 || (b < 0 && b == (T) - 1) ? 0 : a % b; }             \
    GPU_FUNCTION T bit_and_##T(T a, T b) { return a & b; }                                                       \
    GPU_FUNCTION T bit_or_##T(T a, T b) { return a | b; }                                                        \
    GPU_FUNCTION T bit_xor_##T(T a, T b) { return a ^ b; }                                                       \
    GPU_FUNCTION T shift_left_##T(T a, T count) { return (u64)count < 8 * sizeof(T) ? (T)((U)a << count) : 0; }  \
    GPU_FUNCTION T shift_right_##T(T a, T count) { return (u64)count < 8 * sizeof(T) ? a >> count : -(a < 0); }  \
    GPU_FUNCTION T integer_power_##T(T base, T exponent) {                                                       \
        U result = exponent < 0 && base != 1 && base != (T) - 1 ? 0 : 1;                                         \
        U square = (U)base;                                                                                      \
        for (U bits = (U)exponent; bits != 0; bits >>= 1) {                                                      \
            result *= (bits & 1) != 0 ? square : 1;                                                              \
            square *= square;                                                                                    \
        }                                                                                                        \
        return (T)result;                                                                                        \
    }

// What sizes need besides. See kernels/math/integers.h.
#define GPU_SIZE_FUNCTIONS(T, U)                                                    \
    GPU_FUNCTION T natural_div_##T(T a, T b) { return (T)divide_##U((U)a, (U)b); }  \
    GPU_FUNCTION T floor_div_##T(T a, T b) {                                        \
        return divide_##T(a, b) - (remainder_##T(a, b) != 0 && (a < 0) != (b < 0)); \
    }                                                                               \
    GPU_FUNCTION T broadcast_##T(T a, T b) { return a == 1 ? b : a; }

// NOLINTBEGIN(misc-redundant-expression,bugprone-branch-clone): each macro serves signed, unsigned and real types
GPU_ORDER_FUNCTIONS(float)
GPU_INTEGER_FUNCTIONS(i8, u32)
GPU_INTEGER_FUNCTIONS(i16, u32)
GPU_INTEGER_FUNCTIONS(i32, u32)
GPU_INTEGER_FUNCTIONS(i64, u64)
GPU_INTEGER_FUNCTIONS(u8, u32)
GPU_INTEGER_FUNCTIONS(u16, u32)
GPU_INTEGER_FUNCTIONS(u32, u32)
GPU_INTEGER_FUNCTIONS(u64, u64)
// NOLINTEND(misc-redundant-expression,bugprone-branch-clone)
GPU_SIZE_FUNCTIONS(i32, u32)
GPU_SIZE_FUNCTIONS(i64, u64)

GPU_FUNCTION float add_float(float a, float b) { return a + b; }
GPU_FUNCTION float subtract_float(float a, float b) { return a - b; }
GPU_FUNCTION float multiply_float(float a, float b) { return a * b; }
GPU_FUNCTION float divide_float(float a, float b) { return a / b; }
GPU_FUNCTION float negate_float(float a) { return -a; }

// OpenCL drivers bring their own mathematics. CUDA's is part of the toolkit, so the CPU's functions serve there.
#ifdef __OPENCL_VERSION__
#define GPU_MATH(opencl_name, own_name) opencl_name
GPU_FUNCTION float sigmoid_float(float a) { return 1.0F / (1.0F + exp(-a)); }
#else
#pragma clang force_cuda_host_device begin
#include "kernels/math/scalar.h"
#pragma clang force_cuda_host_device end
#define GPU_MATH(opencl_name, own_name) ingot::INGOT_ISA::own_name
GPU_FUNCTION float sigmoid_float(float a) { return ingot::INGOT_ISA::sigmoid(a); }
#endif

GPU_FUNCTION float abs_float(float a) { return GPU_MATH(fabs, abs)(a); }
GPU_FUNCTION float floor_float(float a) { return GPU_MATH(floor, floor)(a); }
GPU_FUNCTION float ceil_float(float a) { return GPU_MATH(ceil, ceil)(a); }
GPU_FUNCTION float round_even_float(float a) { return GPU_MATH(rint, round_even)(a); }
GPU_FUNCTION float sqrt_float(float a) { return GPU_MATH(sqrt, sqrt)(a); }
GPU_FUNCTION float exp_float(float a) { return GPU_MATH(exp, exp)(a); }
GPU_FUNCTION float log_float(float a) { return GPU_MATH(log, log)(a); }
GPU_FUNCTION float expm1_float(float a) { return GPU_MATH(expm1, expm1)(a); }
GPU_FUNCTION float log1p_float(float a) { return GPU_MATH(log1p, log1p)(a); }
GPU_FUNCTION float sin_float(float a) { return GPU_MATH(sin, sin)(a); }
GPU_FUNCTION float cos_float(float a) { return GPU_MATH(cos, cos)(a); }
GPU_FUNCTION float atan_float(float a) { return GPU_MATH(atan, atan)(a); }
GPU_FUNCTION float tanh_float(float a) { return GPU_MATH(tanh, tanh)(a); }
GPU_FUNCTION float erf_float(float a) { return GPU_MATH(erf, erf)(a); }
GPU_FUNCTION float power_float(float a, float b) { return GPU_MATH(pow, power)(a, b); }
GPU_FUNCTION float remainder_float(float a, float b) { return GPU_MATH(fmod, remainder)(a, b); }

// A float is cut towards zero, and what does not fit becomes the lowest value. Narrower types keep an i32's low bits.
GPU_FUNCTION i32 i32_of_float(float a) { return (i32)(abs_float(a) < 0x1p31F ? a : -0x1p31F); }
GPU_FUNCTION i64 i64_of_float(float a) { return (i64)(abs_float(a) < 0x1p63F ? a : -0x1p63F); }
GPU_FUNCTION u64 u64_of_float(float a) {
    return a >= 0x1p63F ? (u64)i64_of_float(a - 0x1p63F) ^ ((u64)1 << 63) : (u64)i64_of_float(a);
}
