// What the values of a convolution's weights allow.
#pragma once

#include "ir/operations.h"

namespace ingot {

/// Whether padding may be multiplied like any pixel. It may not if a weight is known to be infinite or NaN.
bool bears_padding(const Value* weights);

/// Whether Winograd's method rounds no worse than its guard allows for. `weights` is `[filters, channels, 3, 3]`.
bool bears_winograd(const Tensor& weights);

/// See `WinogradGuard`.
Tensor channel_importance(const Tensor& weights);

}  // namespace ingot
