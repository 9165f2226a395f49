// Operations that rescale each group of elements by a statistic of that group.
#pragma once

#include "ir/operations.h"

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

    const char* name() const override { return "normalize"; }
    Values decompose(Builder& builder, const Node& node) const override;
    void visit(FieldVisitor& visit) override {
        visit("kind", kind);
        visit("input", input);
        visit("axes", axes);
        visit("epsilon", epsilon);
    }
};

/// The tuned form: float32, and a group is a row along the last axis.
struct NormalizeRows final : Operation {
    Normalization kind = Normalization::kSoftmax;
    Value* input = nullptr;
    double epsilon = 0;
    Expr finish;

    const char* name() const override { return "normalize_rows"; }
    Expr* epilogue() override { return &finish; }
    void visit(FieldVisitor& visit) override {
        visit("kind", kind);
        visit("input", input);
        visit("epsilon", epsilon);
        visit("epilogue", finish);
    }
};

Value* normalize(Builder& builder, Normalization kind, Value* input, std::vector<i64> axes, double epsilon = 0);

/// `first` and all the axes after it.
std::vector<i64> axes_from(i64 first, i64 rank);

// Statistics of each group. They keep `axes` with size 1.
Value* reduce_over(Builder& builder, Reduction reduction, Value* value, const std::vector<i64>& axes);
Value* mean_over(Builder& builder, Value* value, const std::vector<i64>& axes);
Value* mean_square_over(Builder& builder, Value* value, const std::vector<i64>& axes);
/// From the deviations, which keeps its digits when the mean is large.
Value* variance_over(Builder& builder, Value* value, Value* mean, const std::vector<i64>& axes);
/// `1 / sqrt(variance + epsilon)`.
Value* inverse_deviation(Builder& builder, Value* variance, double epsilon);

}  // namespace ingot
