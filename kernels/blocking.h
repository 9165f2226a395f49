// The numbers that the tuned float kernels and the compiler, which packs their weights and sizes their scratch, share.
#pragma once

#include "kernels/base.h"

namespace ingot::blocking {

constexpr i64 kPanelWidth = 16;
/// Columns are computed in groups of at most four panels.
constexpr i64 kGroupWidth = 4 * kPanelWidth;
constexpr i64 kMostBlockRows = 256;
/// Floats at the start of each kernel's scratch: the row pointers and the sums of one block.
constexpr i64 kBlockScratch = kMostBlockRows * (2 + kGroupWidth);
/// A depthwise kernel computes this many neighbouring pixels at once, or one fewer, and so reads beyond a row's end.
constexpr i64 kDepthwiseRun = 8;

/// Winograd's F(m, 3) evaluates at 0, at infinity, and at plus and minus each of m / 2 points.
/// These have short binary fractions, and keep the transforms' entries close to 1.
constexpr float winograd_point(int tile, int pair) {
    constexpr float kPoints[3][3] = {{1}, {0.625F, 1.5F}, {1, 2, 0.5F}};
    return kPoints[tile / 2 - 1][pair];
}

}  // namespace ingot::blocking
