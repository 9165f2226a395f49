// The numbers that the tuned float kernels and the compiler, which packs their weights and sizes their scratch, share.
#pragma once

#include "kernels/base.h"

namespace ingot::blocking {

constexpr i64 kPanelWidth = 16;
/// Columns are computed in groups of at most four panels.
constexpr i64 kGroupWidth = 4 * kPanelWidth;
constexpr i64 kMostBlockRows = 256;
/// How packed weights are stored. Narrow ones are widened this many steps of the depth at a time.
enum class WeightFormat : u8 { kFloat32, kFloat16, kBfloat16, kInt8 };
constexpr i64 kWidenedDepth = 256;
/// Floats at the start of each kernel's scratch: the row pointers, the sums of one block, and widened weights.
constexpr i64 kBlockScratch = kMostBlockRows * (2 + kGroupWidth) + kWidenedDepth * kGroupWidth;
/// A depthwise kernel computes this many neighbouring pixels at once, or one fewer, and so reads beyond a row's end.
constexpr i64 kDepthwiseRun = 8;
/// In a grouped convolution that runs as a depthwise one, the sums rotate through this many neighbouring lanes.
constexpr i64 kRing = 4;
/// A map that transposes works in squares with this side.
constexpr i64 kTurnedSide = 64;

/// Winograd's F(m, 3) evaluates at 0, at infinity, and at plus and minus each of m / 2 points.
/// These have short binary fractions, and keep the transforms' entries close to 1.
constexpr float winograd_point(int tile, int pair) {
    constexpr float kPoints[3][3] = {{1}, {0.625F, 1.5F}, {1, 2, 0.5F}};
    return kPoints[tile / 2 - 1][pair];
}

}  // namespace ingot::blocking
