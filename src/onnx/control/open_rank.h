// Tensors whose number of axes is known only at run time.
//
// The graph's ranks are static, so such a tensor is held with as many axes as it can have, of which the first are
// padding of size 1, and its true rank is a size. Broadcasting cannot tell that padding from no axis at all, so
// element-wise operators take the value as it is. Any other is imported once for each rank: see branching.h.
#pragma once

#include "contract/sequence_table.h"
#include "onnx/import/node_import.h"

namespace ingot::onnx {

constexpr i64 kLargestOpenRank = runtime::kLargestOpenRank;

inline Size rank_of(const Binding& tensor) { return tensor.rank.value_or(tensor.value->rank()); }

/// `value` with `count` axes. The caller knows that those which it loses in front have size 1.
Value* with_axes(Builder& builder, Value* value, i64 count);
/// The same for a binding, with a check that it has no more axes than that.
Value* padded(Builder& builder, const Binding& tensor, i64 count);

/// `tensor`, whose last `rank` axes are its own. The rank stays open unless it is a constant.
Binding with_rank(Builder& builder, Binding tensor, const Size& rank);

/// `tensor` without the axes whose entry in `marks` is 1, which have size 1.
Binding without_axes(Builder& builder, const Binding& tensor, const Shape& marks);

}  // namespace ingot::onnx
