#include "ir/expr/scalar.h"

#include <array>

#include "kernels/math/scalar.h"
#include "support/error.h"

namespace ingot {
namespace {

using enum OperandTypes;

constexpr auto kFunctionTraits = std::to_array<FunctionTraits>({
#define INGOT_ROW(enumerator, name, arity, operands, has_vector_form) {#name, arity, operands, has_vector_form},
    INGOT_SCALAR_FUNCTIONS(INGOT_ROW)
#undef INGOT_ROW
});

struct Operands {
    DType dtype;
    const Scalar* first;
    const Scalar* second;
};

template <class T, int Arity, class Body>
void apply_as(const Operands& operands, std::span<Scalar> results, Body body) {
    for (std::size_t index = 0; index < results.size(); ++index) {
        if constexpr (Arity == 1) {
            results[index] = Scalar::of(body(operands.first[index].as<T>()));
        } else {
            results[index] = Scalar::of(body(operands.first[index].as<T>(), operands.second[index].as<T>()));
        }
    }
}

// Integers are computed in 64 bits and narrowed afterwards, which gives the same bits with far fewer instantiations.
template <int Arity, OperandTypes Accepted, class Body>
void apply(const Operands& operands, std::span<Scalar> results, Body body) {
    if constexpr (Accepted != kBits) {
        if (is_float(operands.dtype)) {
            const auto run =
                operands.dtype == DType::kF32 ? apply_as<float, Arity, Body> : apply_as<double, Arity, Body>;
            run(operands, results, body);
            return;
        }
    }
    if constexpr (Accepted != kFloats) {
        const auto run = is_signed_integer(operands.dtype) ? apply_as<i64, Arity, Body> : apply_as<u64, Arity, Body>;
        run(operands, results, body);
        convert(results, DType::kI64, Accepted == kCompared ? DType::kBool : operands.dtype);
    }
}

}  // namespace

bool FunctionTraits::accepts(DType dtype) const {
    switch (operands) {
        case kNumbers: return dtype != DType::kBool;
        case kFloats: return is_float(dtype);
        case kBits: return !is_float(dtype);
        case kCompared: break;
    }
    return true;
}

const FunctionTraits& traits(Function function) { return kFunctionTraits.at(static_cast<std::size_t>(function)); }

void evaluate(Function function, DType operand_type, const Scalar* first, const Scalar* second,
              std::span<Scalar> results) {
    INGOT_ASSERT(traits(function).accepts(operand_type));
    const Operands operands{.dtype = operand_type, .first = first, .second = second};
    switch (function) {
#define INGOT_CASE(enumerator, name, arity, accepted, has_vector_form)                                   \
    case Function::enumerator:                                                                           \
        apply<arity, accepted>(operands, results, [](auto... values) { return host::name(values...); }); \
        break;
        INGOT_SCALAR_FUNCTIONS(INGOT_CASE)
#undef INGOT_CASE
    }
}

void convert(std::span<Scalar> values, DType from, DType to) {
    const auto convert_from = [&]<class From>(From) {
        with_type(to, [&]<class To>(To) {
            for (Scalar& value : values) {
                value = Scalar::of(host::convert<To>(value.as<From>()));
            }
        });
    };
    if (from == DType::kF32) {
        convert_from(float{});
    } else if (from == DType::kF64) {
        convert_from(double{});
    } else if (from == DType::kU64) {
        convert_from(u64{});
    } else {
        convert_from(i64{});
    }
}

}  // namespace ingot
