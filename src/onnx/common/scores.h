// What the classifiers and regressors of ai.onnx.ml share. Where ONNX leaves them open, they follow ONNX Runtime.
#pragma once

#include "onnx/common/look_up.h"

namespace ingot::onnx {

/// Input 0 as a matrix of that type. A vector is one row.
Value* feature_rows(NodeImport& node, DType dtype = DType::kF32);

Value* constant_reals(Builder& builder, DType dtype, std::vector<i64> shape, std::span<const double> numbers);

/// `rows` times the transpose of `coefficients`, which has `count` rows. No option rounds a dense product: features
/// come in any units, and the terms of a support vector machine cancel.
Value* weighted_sums(Builder& builder, Value* rows, std::span<const double> coefficients, i64 count);

/// `scores` plus a number for each column, unless there are none.
Value* with_offsets(Builder& builder, Value* scores, const std::vector<double>& offsets);

enum class PostTransform : u8 { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };  // with ONNX's numbers

PostTransform post_transform_of(NodeImport& node);

Value* logistic(Builder& builder, Value* scores);

/// Only the probit changes a lone score.
Value* transformed(Builder& builder, Value* scores, PostTransform transform);

/// Scores for two classes from the second one's, `s`. The first gets `1 - s` or `-s`, or under the logistic function
/// always the latter.
Value* for_two_classes(Builder& builder, Value* score, PostTransform transform, bool is_complement);

/// The position of each row's first highest score, as a vector. NaN never wins, unless it comes first.
Value* best_columns(Builder& builder, Value* scores);

/// For each row, whether its only score is above `limit`.
Value* is_above(Builder& builder, Value* score, double limit);

}  // namespace ingot::onnx
