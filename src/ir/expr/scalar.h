// Scalars and the functions over them. kernels/math/scalar.h defines each function once, for folding and generated
// code.
#pragma once

#include <bit>
#include <span>

#include "ir/expr/types.h"

namespace ingot {

/// One value of any DType, which is kept elsewhere. Integers are extended to 64 bits; floats keep their own bits.
class Scalar {
public:
    Scalar() = default;

    template <class T>
    static Scalar of(T value) {
        if constexpr (std::is_same_v<T, float>) {
            return Scalar(std::bit_cast<u32>(value));
        } else if constexpr (std::is_same_v<T, double>) {
            return Scalar(std::bit_cast<u64>(value));
        } else {
            return Scalar(static_cast<u64>(value));
        }
    }

    template <class T>
    T as() const {
        if constexpr (std::is_same_v<T, float>) {
            return std::bit_cast<float>(static_cast<u32>(bits_));
        } else if constexpr (std::is_same_v<T, double>) {
            return std::bit_cast<double>(bits_);
        } else {
            return static_cast<T>(bits_);
        }
    }

    bool operator==(const Scalar&) const = default;

private:
    explicit Scalar(u64 bits) : bits_(bits) {}

    u64 bits_ = 0;
};

// X(enumerator, name in kernels/math/scalar.h, operand count, operand types, has a vector form)
#define INGOT_SCALAR_FUNCTIONS(X)                    \
    X(kAdd, add, 2, kNumbers, true)                  \
    X(kSubtract, subtract, 2, kNumbers, true)        \
    X(kMultiply, multiply, 2, kNumbers, true)        \
    X(kDivide, divide, 2, kNumbers, true)            \
    X(kRemainder, remainder, 2, kNumbers, false)     \
    X(kMinimum, minimum, 2, kNumbers, true)          \
    X(kMaximum, maximum, 2, kNumbers, true)          \
    X(kNegate, negate, 1, kNumbers, true)            \
    X(kAbs, abs, 1, kNumbers, true)                  \
    X(kLess, less, 2, kCompared, true)               \
    X(kLessEqual, less_equal, 2, kCompared, true)    \
    X(kEqual, equal, 2, kCompared, true)             \
    X(kAnd, bit_and, 2, kBits, true)                 \
    X(kOr, bit_or, 2, kBits, true)                   \
    X(kXor, bit_xor, 2, kBits, true)                 \
    X(kShiftLeft, shift_left, 2, kBits, true)        \
    X(kShiftRight, shift_right, 2, kBits, true)      \
    X(kIntegerPower, integer_power, 2, kBits, false) \
    X(kFloor, floor, 1, kFloats, true)               \
    X(kCeil, ceil, 1, kFloats, true)                 \
    X(kRound, round_even, 1, kFloats, true)          \
    X(kSqrt, sqrt, 1, kFloats, true)                 \
    X(kExp, exp, 1, kFloats, true)                   \
    X(kLog, log, 1, kFloats, true)                   \
    X(kExpm1, expm1, 1, kFloats, true)               \
    X(kLog1p, log1p, 1, kFloats, true)               \
    X(kPower, power, 2, kFloats, true)               \
    X(kSin, sin, 1, kFloats, true)                   \
    X(kCos, cos, 1, kFloats, true)                   \
    X(kAtan, atan, 1, kFloats, true)                 \
    X(kTanh, tanh, 1, kFloats, true)                 \
    X(kErf, erf, 1, kFloats, true)                   \
    X(kSigmoid, sigmoid, 1, kFloats, true)

enum class Function : u8 {
#define INGOT_ENUMERATOR(enumerator, ...) enumerator,
    INGOT_SCALAR_FUNCTIONS(INGOT_ENUMERATOR)
#undef INGOT_ENUMERATOR
};

/// What a function takes. All its operands have one type, which is the result's too unless they are compared.
enum class OperandTypes : u8 { kNumbers, kFloats, kBits, kCompared };

struct FunctionTraits {
    const char* name;
    int arity;
    OperandTypes operands;
    bool has_vector_form;

    bool accepts(DType dtype) const;
};

const FunctionTraits& traits(Function function);

/// `results[k] = function(first[k], second[k])`. A function of one operand ignores `second`.
void evaluate(Function function, DType operand_type, const Scalar* first, const Scalar* second,
              std::span<Scalar> results);

/// Converts in place, as generated code does.
void convert(std::span<Scalar> values, DType from, DType to);

}  // namespace ingot
