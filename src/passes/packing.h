// Laying weights out for the register tile: panels of 16 columns, each stored as `[depth][16]`.
#pragma once

#include "ir/builder.h"

namespace ingot {

/// `matrices` is `[batch..., depth..., columns]` with `batch_rank` leading axes; the result is
/// `[batch..., panels, depth..., 16]`, with zeros after the last column. Views of constants are packed now; anything
/// else is packed at run time.
Value* pack_panels(Builder& builder, Value* matrices, i64 batch_rank);

/// `weights` is a constant `[filters, 4 or 8, taps...]`. See `convolve_depthwise` for the result.
Value* pack_narrow_groups(Builder& builder, const Tensor& weights);

/// `weights` is a constant `[filters, channels, 3, 3]`. See `convolve_winograd` for the result.
Value* pack_winograd(Builder& builder, const Tensor& weights, i64 tile);

}  // namespace ingot
