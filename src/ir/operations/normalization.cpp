#include "ir/operations/normalization.h"

#include <algorithm>
#include <cmath>

#include "ir/graph/builder.h"

namespace ingot {

Value* combined(Builder& builder, Value* value, Function function, Value* statistic) {
    return builder.map(value->shape(),
                       [&](const Shape& at) { return apply(function, {load(value, at), load(statistic, at)}); });
}

double smallest_normal(DType dtype) {
    return dtype == DType::kF64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
}

Values Normalize::decompose(Builder& builder, const Node& /*node*/) const {
    if (kind == Normalization::kRootMeanSquare) {
        Value* factor = inverse_deviation(builder, mean_square_over(builder, input, axes), epsilon);
        return {combined(builder, input, Function::kMultiply, factor)};
    }
    if (kind == Normalization::kStandardScore) {
        const Centre centre = centre_of(builder, input, axes);
        Value* factor = inverse_deviation(builder, variance_over(builder, input, centre, axes), epsilon);
        return {combined(builder, deviations_from(builder, input, centre), Function::kMultiply, factor)};
    }
    Value* largest = reduce_over(builder, Reduction::kMax, input, axes);
    // A weight that would be a denormal is zero, as in the row kernel.
    const double least = smallest_normal(input->dtype()) * 0x1.0001p0;
    Value* powers = builder.each(combined(builder, input, Function::kSubtract, largest), [&](const Expr& x) {
        return exp(select(less(x, std::log(least)), literal(x.dtype(), -std::numeric_limits<double>::infinity()), x));
    });
    Value* total = reduce_over(builder, Reduction::kSum, powers, axes);
    if (kind == Normalization::kSoftmax) {
        return {builder.map(input->shape(), [&](const Shape& at) {
            const Expr power = load(powers, at);
            return select(less(power, load(total, at) * least), literal(power.dtype(), 0), power) / load(total, at);
        })};
    }
    Value* logarithm = builder.each(total, [](const Expr& x) { return log(x); });
    return {combined(builder, combined(builder, input, Function::kSubtract, largest), Function::kSubtract, logarithm)};
}

Value* normalize(Builder& builder, Normalization kind, Value* input, std::vector<i64> axes, double epsilon) {
    if (!is_float(input->dtype())) {
        fail("it needs floating-point numbers where it is given {}; cast the operand", input->dtype());
    }
    Normalize operation;
    operation.kind = kind;
    operation.input = input;
    operation.axes = std::move(axes);
    operation.epsilon = epsilon;
    std::ranges::sort(operation.axes);
    return builder.add(operation, input->type());
}

Value* reduce_over(Builder& builder, Reduction reduction, Value* value, const std::vector<i64>& axes) {
    Shape reduced(value->rank(), 0);
    for (const i64 axis : axes) {
        reduced[axis] = 1;
    }
    return builder.reduce_axes(reduction, value, reduced);
}

Value* mean_over(Builder& builder, Value* value, const std::vector<i64>& axes) {
    const Expr count = size_as(value->dtype(), product(permuted(value->shape(), axes)));
    return builder.each(reduce_over(builder, Reduction::kSum, value, axes),
                        [&](const Expr& sum) { return sum / count; });
}

Value* mean_square_over(Builder& builder, Value* value, const std::vector<i64>& axes) {
    return mean_over(builder, builder.each(value, [](const Expr& x) { return x * x; }), axes);
}

Value* pivot_of(Builder& builder, Value* value, const std::vector<i64>& axes) {
    Shape shape = value->shape();
    for (const i64 axis : axes) {
        shape[axis] = 1;
    }
    return builder.map(shape, [&](Shape at) {
        const auto sample = [&](const std::function<Size(const Size&)>& position) {
            for (const i64 axis : axes) {
                at[axis] = position(value->dim(axis));
            }
            return load(value, at);
        };
        const auto smaller = [](const Expr& a, const Expr& b) { return select(less(abs(b), abs(a)), b, a); };
        const Expr first = sample([](const Size&) { return 0; });
        const Expr middle = sample([](const Size& extent) { return floor_div(extent, 2); });
        const Expr found = smaller(smaller(first, middle), sample([](const Size& extent) { return extent - 1; }));
        const Expr zero = literal(value->dtype(), 0);
        return guard(holds(less(0, product(permuted(value->shape(), axes)))),
                     select(less(abs(found), std::numeric_limits<double>::infinity()), found, zero), zero);
    });
}

Centre centre_of(Builder& builder, Value* value, const std::vector<i64>& axes) {
    Value* pivot = pivot_of(builder, value, axes);
    return {.pivot = pivot, .shift = mean_over(builder, combined(builder, value, Function::kSubtract, pivot), axes)};
}

Value* mean_at(Builder& builder, const Centre& centre) {
    return combined(builder, centre.pivot, Function::kAdd, centre.shift);
}

Value* deviations_from(Builder& builder, Value* value, const Centre& centre) {
    return builder.map(value->shape(), [&](const Shape& at) {
        return load(value, at) - load(centre.pivot, at) - load(centre.shift, at);
    });
}

Value* variance_over(Builder& builder, Value* value, const Centre& centre, const std::vector<i64>& axes) {
    return mean_square_over(builder, deviations_from(builder, value, centre), axes);
}

Value* inverse_deviation(Builder& builder, Value* variance, double epsilon) {
    return builder.each(variance, [&](const Expr& x) { return 1 / sqrt(x + epsilon); });
}

}  // namespace ingot
