// A 3 x 3 convolution in bfloat16 on the matrix unit, which multiplies so fast that Winograd's transforms would cost
// more than they save. It takes that method's weights, so a library holds them once.
//
// A block of the input is rounded once, into a padded copy. Any 16 neighbouring pixels of that are a tile, for each tap
// and also across the end of a line, so no window is gathered.
#pragma once

#include "kernels/conv/convolution.h"
#include "kernels/conv/winograd_points.h"

namespace ingot::INGOT_ISA {

/// What follows the block's scratch, in words. The copy and the weights, with those that come next, fit the
/// second-level cache.
struct WindowScratch {
    i64 channels;
    bool pools;

    i64 tiles = ceil_div(channels, 2 * kPanelWidth);  // for each tap
    i64 pixel_stride = (tiles | 1) * kPanelWidth;     // an odd number of cache lines, which spreads them over the sets
    i64 most_pixels = min(max(160'000 / pixel_stride, 128), 1536);
    i64 group = channels > 256 ? kGroupWidth / 2 : kGroupWidth;
    i64 lines = 9 * tiles * kPanelWidth;
    i64 weights = (most_pixels + kPanelWidth) * pixel_stride;  // a tile may reach past a small copy
    i64 unpooled = weights + lines * group;
    i64 words = unpooled + (pools ? most_pixels * kGroupWidth : 0);
};

/// For one group of an even number of channels, with a stride and a dilation of 1 and taps in int16. It has the units
/// of work of `convolve_winograd`. False if the processor has no matrix unit.
bool convolve_on_matrix_unit(const Convolution<float>& conv, const WinogradWeights& weights,
                             const Destination<float>& destination, const Task& task, i64 begin, i64 end);

}  // namespace ingot::INGOT_ISA
