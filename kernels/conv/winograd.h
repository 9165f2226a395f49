// Winograd's minimal filtering for 3 x 3 convolutions.
//
// A tile of m x m outputs needs (m + 2)^2 products for each channel and filter instead of 9 m^2: input and filter are
// evaluated at m + 2 points along each axis, multiplied point by point, and interpolated back. Summed over the
// channels, each point is an ordinary matrix product. A block of tiles goes through all three steps while it is in the
// cache. With a dilation d, the pixels of a tile lie d apart, and d x d tiles are interleaved.
//
// The weights are stored as their 3 x 3 taps, and evaluated a panel at a time just before they are multiplied. Where
// the library has room, they are stored evaluated as well.
//
// The transforms mix all pixels of a tile, so a result's rounding error follows pixels that its own window does not
// cover. A tile in which that would show, as beside a NaN, an outlier or a hole of zeros, is computed directly.
#pragma once

#include "kernels/conv/convolution.h"
#include "kernels/conv/winograd_lines.h"

namespace ingot::INGOT_ISA {

template <class N>
N tiles_along(const Axis<N>& axis, i64 tile) {
    if (axis.dilation == 1) {
        return ceil_div(axis.output, tile);
    }
    const N whole = floor_div(axis.output, tile * axis.dilation);
    return whole * axis.dilation + min(axis.output - whole * tile * axis.dilation, axis.dilation);
}

/// Taps are evaluated for at most so many channels at a time, and so many lines of all panels together. They then stay
/// in the second-level cache with their points.
constexpr i64 kWinogradDepth = 256;
constexpr i64 kWinogradLines = 512;

/// What follows the block's scratch, in floats: a flag for each tile, a pixel of zeros, and then the inputs and the
/// products as `[point][tile][channel or filter]`. One extra cache line keeps the points out of each other's sets.
/// Last comes the room for a column of the weights' points, and for their taps if those must be widened.
template <class N>
struct WinogradScratch {
    static constexpr i64 kZeros = kMostBlockRows / sizeof(float);

    i64 tile_stride;
    N input_stride;
    N product_stride;
    i64 inputs;
    N products;
    N weights;
    N floats;

    WinogradScratch(i64 tile, i64 channels, const N& most_tiles)
        : tile_stride(ceil_div(channels, kPanelWidth) * kPanelWidth),
          input_stride(most_tiles * tile_stride + kPanelWidth),
          product_stride(most_tiles * kGroupWidth + kPanelWidth),
          inputs(kZeros + tile_stride),
          products(input_stride * (tile + 2) * (tile + 2) + inputs),
          weights(product_stride * (tile + 2) * (tile + 2) + products),
          floats(weights + (min(channels * kMostTilePanels, kWinogradLines) + 1) * kPanelWidth * (tile + 2 + 9)) {}
};

struct WinogradWeights {
    Weights<float> taps;      // [group][panels][channels][9][16]
    const float* importance;  // of each channel: the sum of its squared weights, over the largest in its group
    const float* evaluated;   // [group][group of columns][point][panels][channels][16], or null
};

/// F(tile x tile, 3 x 3). A "row" of the partition is a tile. It can pool if it has no dilation.
void convolve_winograd(const Convolution<float>& conv, const WinogradWeights& weights, i64 tile,
                       const Destination<float>& destination, const Task& task, i64 begin, i64 end);

}  // namespace ingot::INGOT_ISA
