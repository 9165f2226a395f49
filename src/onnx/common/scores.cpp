#include "onnx/common/scores.h"

#include <numbers>

#include "ir/operations/linear.h"
#include "ir/operations/normalization.h"
#include "ir/operations/sparse_rows.h"
#include "onnx/common/elementwise.h"
#include "onnx/control/open_rank.h"

namespace ingot::onnx {
namespace {

/// Winitzki's approximation of the inverse error function, which ONNX Runtime and ONNX's reference both use.
Expr probit(const Expr& probability) {
    constexpr double kShape = 0.147;
    const Expr x = (probability * 2) - 1;
    const Expr logarithm = log((1 - x) * (1 + x));
    const Expr middle = (logarithm * 0.5) + (2 / (std::numbers::pi * kShape));
    const Expr root = sqrt(sqrt((middle * middle) - (logarithm / kShape)) - middle) * std::numbers::sqrt2;
    return select(less(x, 0), -root, root);
}

/// Scores of about zero stay so, and the others share the rest.
Value* softmax_of_nonzero(Builder& builder, Value* scores) {
    constexpr double kAboutZero = 1e-7;
    const auto counts = [](const Expr& score) { return less(kAboutZero, abs(score)); };
    Value* highest = reduce_over(builder, Reduction::kMax, scores, {1});
    Value* powers = builder.elementwise(
        {scores, highest}, [&](const Exprs& x) { return select(counts(x[0]), exp(x[0] - x[1]), like(x[0], 0)); });
    Value* total = reduce_over(builder, Reduction::kSum, powers, {1});
    return builder.elementwise({scores, highest, powers, total},
                               [&](const Exprs& x) { return select(counts(x[0]), x[2], x[0] * exp(-x[1])) / x[3]; });
}

}  // namespace

Value* feature_rows(NodeImport& node, DType dtype) {
    return node.builder().cast(with_axes(node.builder(), node.input(0, 1, 2), 2), dtype);
}

Value* constant_reals(Builder& builder, DType dtype, std::vector<i64> shape, std::span<const double> numbers) {
    return builder.constant(dtype == DType::kF64
                                ? Tensor::of(std::move(shape), std::vector(numbers.begin(), numbers.end()))
                                : Tensor::of(std::move(shape), std::vector<float>(numbers.begin(), numbers.end())));
}

Value* weighted_sums(Builder& builder, Value* rows, std::span<const double> coefficients, i64 count) {
    if (count < 1 || coefficients.empty() || length(coefficients) % count != 0) {
        fail("it has {} coefficients, which do not make {} equal rows", coefficients.size(), count);
    }
    const i64 depth = length(coefficients) / count;
    builder.require(equal(rows->dim(1), depth), "it takes rows of {} features, not {}", {depth, rows->dim(1)});
    std::vector<double> turned(coefficients.size());
    for (i64 position = 0; position < length(turned); ++position) {
        turned[position] = coefficients[(position % count * depth) + (position / count)];
    }
    Value* left = builder.reshape(rows, {rows->dim(0), depth});
    Value* right = constant_reals(builder, rows->dtype(), {depth, count}, turned);
    Value* sparse = sparse_product(builder, left, right);
    return sparse != nullptr ? sparse : matmul(builder, left, right, LeftSide::kNeedsAllDigits);
}

Value* with_offsets(Builder& builder, Value* scores, const std::vector<double>& offsets) {
    if (offsets.empty()) {
        return scores;
    }
    if (offsets.size() != 1 && scores->dim(1) != length(offsets)) {
        fail("it has {} numbers to add to {} scores", offsets.size(), scores->dim(1));
    }
    return builder.elementwise({scores, constant_reals(builder, scores->dtype(), {length(offsets)}, offsets)},
                               [](const Exprs& x) { return x[0] + x[1]; });
}

PostTransform post_transform_of(NodeImport& node) {
    const std::vector<std::string> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
    return static_cast<PostTransform>(std::ranges::find(names, node.choice("post_transform", names)) - names.begin());
}

Value* logistic(Builder& builder, Value* scores) {
    return builder.each(scores, [](const Expr& x) { return apply(Function::kSigmoid, {x}); });
}

Value* transformed(Builder& builder, Value* scores, PostTransform transform) {
    switch (scores->dim(1) == 1 && transform != PostTransform::kProbit ? PostTransform::kNone : transform) {
        case PostTransform::kSoftmax: return normalize(builder, Normalization::kSoftmax, scores, {1});
        case PostTransform::kLogistic: return logistic(builder, scores);
        case PostTransform::kSoftmaxZero: return softmax_of_nonzero(builder, scores);
        case PostTransform::kProbit: return builder.each(scores, probit);
        default: return scores;
    }
}

Value* for_two_classes(Builder& builder, Value* score, PostTransform transform, bool is_complement) {
    const bool is_logistic = transform == PostTransform::kLogistic;
    Value* both = builder.map({score->dim(0), 2}, [&](const Shape& at) {
        const Expr second = load(score, Shape{at[0], 0});
        return select(holds(equal(at[1], 1)), second, is_complement && !is_logistic ? 1 - second : -second);
    });
    return is_logistic || transform == PostTransform::kProbit ? transformed(builder, both, transform) : both;
}

Value* best_columns(Builder& builder, Value* scores) {
    return builder.reduce(
        Reduction::kFirstMax, {scores->dim(0)}, {scores->dim(1)}, [&](const Shape& row, const Shape& column) {
            const Expr score = load(scores, Shape{row[0], column[0]});
            return is_float(score.dtype())
                       ? select(is_nan(score) & holds(less(0, column[0])), like(score, -kInfinite), score)
                       : score;
        });
}

Value* is_above(Builder& builder, Value* score, double limit) {
    return builder.map({score->dim(0)}, [&](const Shape& at) { return less(limit, load(score, Shape{at[0], 0})); });
}

}  // namespace ingot::onnx
