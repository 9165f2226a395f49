// Operations that rescale each group of elements by a statistic of that group.
#pragma once

#include "ir/operations/basic.h"

namespace ingot {

enum class Normalization : u8 {
    kSoftmax,
    kLogSoftmax,
    kStandardScore,   // (x - mean) / sqrt(variance + epsilon)
    kRootMeanSquare,  // x / sqrt(mean(x * x) + epsilon)
};

/// A group is the elements that differ only along `axes`, which are in ascending order.
struct Normalize final : Operation {
    Normalization kind = Normalization::kSoftmax;
    Value* input = nullptr;
    std::vector<i64> axes;
    double epsilon = 0;

    INGOT_OPERATION("normalize", kind, input, axes, epsilon)
    bool fits(const Node& node) const override;
    Values decompose(Builder& builder, const Node& node) const override;
};

/// The tuned form: float32, and a group is a row along the last axis.
struct NormalizeRows final : Operation {
    Normalization kind = Normalization::kSoftmax;
    Value* input = nullptr;
    double epsilon = 0;
    Expr finish;

    INGOT_OPERATION("normalize_rows", kind, input, epsilon)
    bool fits(const Node& node) const override;
    Expr* epilogue() override { return &finish; }
};

/// Numbers of a real type below this are denormals, on which some processors are a hundred times slower.
double smallest_normal(DType dtype);

Value* normalize(Builder& builder, Normalization kind, Value* input, std::vector<i64> axes, double epsilon = 0);

// Statistics of each group. They keep `axes` with size 1.
Value* reduce_over(Builder& builder, Reduction reduction, Value* value, const std::vector<i64>& axes);
/// Applies `function` to each element and its group's entry in `statistic`.
Value* combined(Builder& builder, Value* value, Function function, Value* statistic);
Value* mean_over(Builder& builder, Value* value, const std::vector<i64>& axes);
Value* mean_square_over(Builder& builder, Value* value, const std::vector<i64>& axes);

/// The mean of each group, as `pivot + shift`. A norm divides the mean's rounding error by the root of epsilon, so the
/// mean is never formed: equal values are all zero away from the pivot, which is one of them. It is the smallest in
/// magnitude of the first, the middle and the last, so that an outlier does not cost the others their digits.
struct Centre {
    Value* pivot;
    Value* shift;
};
Value* pivot_of(Builder& builder, Value* value, const std::vector<i64>& axes);
Centre centre_of(Builder& builder, Value* value, const std::vector<i64>& axes);
Value* mean_at(Builder& builder, const Centre& centre);
/// Each element less its group's mean.
Value* deviations_from(Builder& builder, Value* value, const Centre& centre);
Value* variance_over(Builder& builder, Value* value, const Centre& centre, const std::vector<i64>& axes);
/// `1 / sqrt(variance + epsilon)`.
Value* inverse_deviation(Builder& builder, Value* variance, double epsilon);

}  // namespace ingot
