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

}  // namespace ingot::onnx
