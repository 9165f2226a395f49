// Tensors whose last axis holds several attention heads side by side.
#pragma once

#include "ir/graph/builder.h"

namespace ingot::onnx {

/// `[batch, length, heads * size]` as `[batch, length, heads, size]`.
inline Value* split_heads(Builder& builder, Value* value, i64 heads) {
    if (heads < 1) {
        fail("it has {} heads, but needs at least 1", heads);
    }
    builder.require(equal(floor_mod(value->dim(2), heads), 0), "the size {} does not divide into {} heads",
                    {value->dim(2), heads});
    return builder.reshape(value, {value->dim(0), value->dim(1), heads, floor_div(value->dim(2), heads)});
}

inline Value* merge_heads(Builder& builder, Value* value) {
    return builder.reshape(value, {value->dim(0), value->dim(1), value->dim(2) * value->dim(3)});
}

/// Between `[batch, length, heads, size]` and `[batch, heads, length, size]`, either way.
inline Value* swap_heads_and_length(Builder& builder, Value* value) { return builder.transpose(value, {0, 2, 1, 3}); }

/// Refuses an operand, called `what`, that has another shape.
inline void require_shape(Builder& builder, const Value* value, const Shape& shape, const std::string& what) {
    if (value->rank() != length(shape)) {
        fail("{} has {} axes, but needs {}", what, value->rank(), shape.size());
    }
    for (i64 axis = 0; axis < value->rank(); ++axis) {
        builder.require(equal(value->dim(axis), shape[axis]),
                        fmt::format("axis {} of {} is {{}}, but must be {{}}", axis, what),
                        {value->dim(axis), shape[axis]});
    }
}

}  // namespace ingot::onnx
