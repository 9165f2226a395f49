// How the weights of an integer product are packed. The compiler's packer follows this, and one copy serves every
// instruction set.
//
// A pixel's inputs are read as runs of consecutive bytes: a row of the window, or one tap of it. Each run is padded
// with zero weights to whole quads. A panel holds 16 filters, as `[run][quad][filter][4]`, and the panels of a group
// follow each other. A kernel multiplies a block of up to four panels at a time.
#pragma once

#include "kernels/base.h"

namespace ingot {

constexpr i64 kQuadBytes = 4;
constexpr i64 kPanelFilters = 16;
constexpr i64 kMostBlockPanels = 4;

/// Pixels whose sums are computed before the epilogue takes them.
constexpr i64 kChunkPixels = 12;
/// Neighbouring pixels that the depthwise kernel computes together.
constexpr i64 kIntegerRun = 7;

}  // namespace ingot
