// What Resize, GridSample and DeformConv share. Each works out, in small tables, which pixels along an axis a result
// reads and with what weights. One map then blends them, with the channels in the lanes of a vector.
#pragma once

#include "ir/graph/builder.h"

namespace ingot::onnx {

struct Tap {
    Expr index;   // in range, or negative for a pixel that counts as zero where `may_miss` says so
    Expr weight;  // empty for 1
    bool may_miss = false;
};

using Taps = std::vector<Tap>;

/// The weighted sum of `element` over every combination of one tap from each axis.
Expr blend(const std::vector<Taps>& axes, const std::function<Expr(const Exprs& indices)>& element);

/// The taps of each point of a shape, in memory. The tables have one more axis, which counts the taps.
struct TapTable {
    Value* indices = nullptr;
    Value* weights = nullptr;  // null for 1
    bool may_miss = false;

    TapTable() = default;
    /// `tap` is given the indices of a point, and the number of one of its `count` taps.
    TapTable(Builder& builder, Shape points, const Size& count,
             const std::function<Tap(const Shape& at, const Size& number)>& tap);

    Tap at(Shape point, const Size& number) const;
    /// All the taps of a point; their number must be a constant.
    Taps at(const Shape& point) const;
};

/// The weight of a pixel at `distance` in linear interpolation, and in Keys' cubic convolution with parameter `a`.
Expr linear_weight(const Expr& distance);
Expr cubic_weight(const Expr& distance, double a);

/// The type in which elements of `dtype` are interpolated.
DType interpolation_type(DType dtype);

/// An interpolated value as `dtype` again. An integer is rounded, and saturates.
Expr from_interpolated(DType dtype, const Expr& value);

/// A whole-numbered float as an index that is clamped to an axis.
Expr clamped_index(const Expr& pixel, const Size& extent);
/// The same, but -1 outside the axis.
Expr index_or_miss(const Expr& pixel, const Size& extent);

}  // namespace ingot::onnx
