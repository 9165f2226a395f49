// Estimates of whether a method pays for a convolution.
#pragma once

#include "ir/tiled_operations.h"
#include "passes/tuning.h"

namespace ingot {

/// Whether so many taps lie in the padding that skipping them pays.
bool is_worth_clipping(const TiledConv& conv);

/// The tile that `choice` names, or else the cheapest. It is 0 where the direct method, clipped if `conv` says so,
/// wins.
i64 best_winograd_tile(const TiledConv& conv, const LayerChoice& choice);

}  // namespace ingot
