#include "ir/operations/quantized.h"

#include "ir/graph/builder.h"

namespace ingot {
namespace {

// Adding this pushes the fraction out of a float, and leaves the rounded number in its low 22 bits.
constexpr double kRounder = 0x1.8p23;

/// The argument of `expr` that `path` leads to, or nothing.
Expr descend(Expr expr, std::initializer_list<i64> path) {
    for (const i64 position : path) {
        expr = expr && position < length(expr->arguments) ? expr.argument(position) : Expr();
    }
    return expr;
}

}  // namespace

Expr quantized(const Expr& steps, const Expr& zero_point, DType dtype, Range limits) {
    const Expr low = cast(DType::kF32, limits.low - zero_point);
    const Expr high = cast(DType::kF32, limits.high - zero_point);
    const Expr raised = select(less(low, steps), steps, low);
    const Expr clamped = select(less(raised, high), raised, high);
    return cast(dtype, bit_cast(DType::kI32, clamped + kRounder) + zero_point);
}

Expr without_round_trip(const Expr& expr) {
    if (expr.kind() != Expr::Kind::kCast || expr.dtype() != DType::kF32 || expr.argument(0).dtype() != DType::kI32) {
        return expr;
    }
    // The parts are picked by position, and then confirmed by building the whole from them.
    const Expr& distance = expr.argument(0);
    const bool centered = distance.is(Function::kSubtract);
    const Expr zero_point = centered ? distance.argument(1) : literal(DType::kI32, 0);
    const Expr bytes = centered ? descend(distance, {0, 0}) : descend(distance, {0});
    const Expr rounded = centered ? descend(bytes, {0, 0, 0}) : descend(bytes, {0, 0});
    const Expr steps = descend(rounded, {0, 1, 1});
    const bool confirmed =
        steps && steps.dtype() == DType::kF32 && is_byte(bytes.dtype()) &&
        distance ==
            cast(DType::kI32, quantized(steps, zero_point, bytes.dtype(), byte_limits(bytes.dtype()))) - zero_point;
    return confirmed ? rounded - kRounder : expr;
}

Range byte_limits(DType dtype) {
    return dtype == DType::kU8 ? Range{.low = 0, .high = 255} : Range{.low = -128, .high = 127};
}

Values Quantize::decompose(Builder& builder, const Node& /*node*/) const {
    const Shape& shape = source->shape();
    return {builder.map(shape, [&](const Shape& at) {
        return quantized(load(source, at) / load_broadcast(scale, at, shape),
                         cast(DType::kI32, load_broadcast(zero_point, at, shape)), zero_point->dtype(),
                         byte_limits(zero_point->dtype()));
    })};
}

Values Dequantize::decompose(Builder& builder, const Node& /*node*/) const {
    const Shape& shape = source->shape();
    return {builder.map(shape, [&](const Shape& at) {
        const Expr steps =
            cast(DType::kI32, load(source, at)) - cast(DType::kI32, load_broadcast(zero_point, at, shape));
        return scale != nullptr ? cast(DType::kF32, steps) * load_broadcast(scale, at, shape) : steps;
    })};
}

Value* quantize(Builder& builder, Value* source, Value* scale, Value* zero_point) {
    return builder.add(Quantize(source, scale, zero_point), {.dtype = zero_point->dtype(), .shape = source->shape()});
}

Value* dequantize(Builder& builder, Value* source, Value* scale, Value* zero_point) {
    return builder.add(Dequantize(source, scale, zero_point),
                       {.dtype = scale != nullptr ? DType::kF32 : DType::kI32, .shape = source->shape()});
}

}  // namespace ingot
