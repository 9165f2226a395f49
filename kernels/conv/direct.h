// Direct convolution, of floats or bytes: a product whose rows are windows into the input. No patch matrix is made.
// The weights are `[groups][panels][taps and channels][16]`.
#pragma once

#include "kernels/conv/convolution.h"

namespace ingot::INGOT_ISA {

/// After the block's scratch come the offsets of a window's runs, and then any copy of the input.
constexpr i64 run_table_bytes(i64 runs) { return ceil_div(runs * i64{sizeof(i64)}, kCacheLine) * kCacheLine; }

/// Reads the input where it lies. Needs one part and no padding; and of bytes, whole unsigned quads.
template <class T>
void convolve_in_place(const Convolution<T>& conv, const Weights<T>& weights, const Destination<Sum<T>>& destination,
                       const Task& task, i64 begin, i64 end);

/// Copies the input of each block, with its padding, to scratch. With `planar` the copy has one plane for each channel,
/// which suits the few floats of a first layer; the weights then have the channel before the taps.
template <class T>
void convolve_staged(const Convolution<T>& conv, const Weights<T>& weights, Strips strips, bool planar,
                     const Destination<Sum<T>>& destination, const Task& task, i64 begin, i64 end);

/// The same with `conv.pooling`, for one group. The strips are of pooled pixels, a quarter as many as a block has rows.
/// The finished pixels of a block come before the copy.
void convolve_pooled(const Convolution<float>& conv, const Weights<float>& weights, Strips strips, bool planar,
                     const Destination<float>& destination, const Task& task, i64 begin, i64 end);
constexpr i64 kUnpooledFloats = kMostBlockRows * kGroupWidth;

}  // namespace ingot::INGOT_ISA
