// Depthwise convolution, on a padded copy of a band of rows and a group of channels.
//
// Of a volume, the copy has a plane for each slice under the window.
//
// Where a pointwise convolution or a network's first layer feeds it, that writes the copy, and its large result is
// never in memory as a whole. Nor is its own, where a pointwise convolution reads each band at once.
//
// Groups of two, four or eight channels would leave most of a product's lanes empty, so they run here too, as one
// depthwise pass for each channel of a group. Before each of these turns the sums move on by one lane within a ring of
// four, and so meet every channel. A group of eight is two rings, which swap their sums half way. A pair is a ring of
// two.
#pragma once

#include "kernels/conv/convolution.h"

namespace ingot::INGOT_ISA {

/// So many neighbouring pixels are computed at once, or one fewer.
constexpr i64 kDepthwiseRun = 8;
constexpr i64 kRing = 4;
/// Narrow weights are widened for a group of columns at once, so a filter with more taps stays in float32.
constexpr i64 kMostNarrowTaps = kDecodedDepth;

/// The pixels in a row of the copy, for `outputs` that fill whole runs. An expansion writes whole rows of the input.
template <class N>
N depthwise_copy_width(const Axis<N>& x, const N& outputs, bool expands) {
    return max(x.reach(outputs), expands ? x.pad + x.input : N(0));
}

/// A network's first layer, over a few planes and for one group of columns.
struct Stem {
    const Convolution<float>& conv;
    i64 pieces;  // of each of its rows
    i64 offset;  // of its own scratch, in floats after the block's
};

/// A pointwise convolution or a stem, whose result is a depthwise one's input and never leaves the cache.
struct Expansion {
    Weights<float> weights;
    Epilogue<float> epilogue;
    i64 prepared_step;  // in bytes. Each block of a band stays prepared for the next group of columns, if there is one
    const Stem* stem;
};

/// A pointwise convolution that reads each band of the result while it is in the cache. The destination is its own.
struct Projection {
    Epilogue<float> before;  // the depthwise one's
    Weights<float> weights;
    i64 filters;
    i64 group;
    i64 offset;  // of the band, in floats after the block's scratch
};

struct Depthwise {
    Weights<float> weights;  // [panels][turns][planes][taps][16]
    Axis<i64> z;             // of a volume, each of whose output slices counts as an image
    i64 group_width;         // 1, or the 2, 4 or 8 channels that mix, in as many turns
    // Units of work are counted in these. But bands overlap, which repeats work, so a run makes only `fewest_bands`,
    // rounded up to a multiple of its threads.
    Strips strips;
    i64 fewest_bands;
    // If set, the convolution's parts are its input, `channels` is its depth, and rows are not cut into pieces.
    const Expansion* expansion;
    // If set, a unit of work has all the channels of a band, whose rows are whole.
    const Projection* projection;
};

void convolve_depthwise(const Convolution<float>& conv, const Depthwise& how, const Destination<float>& destination,
                        const Task& task, i64 begin, i64 end);

}  // namespace ingot::INGOT_ISA
