// The float engine's other doors: for kernels that keep their own sums, and for formats that widen to floats.
#pragma once

#include "kernels/matmul/product.h"

namespace ingot::INGOT_ISA {

Engine<float> multiply_f32;

/// Multiplies by one group of packed columns, into `patch.sums`, which has room for all rows. Meanwhile the weights
/// that follow in memory are prefetched.
void multiply_group(const Rows<float>& rows, const float* weights, const Patch<float>& patch);

/// Adds to `patch.sums` the product with a stretch of the depth of a group of columns, whose panels lie that far apart.
void accumulate_group(const Rows<float>& rows, const float* weights, i64 panel_stride, const Patch<float>& patch);

/// Widens `steps` lines of one panel of that depth.
using Decoder = void(const Weights<float>& weights, i64 depth, i64 steps, float* to);

void multiply_decoded(Decoder* decode, const Rows<float>& rows, const Weights<float>& weights,
                      const Patch<float>& patch, BlockScratch& scratch, const Destination<float>& destination);

}  // namespace ingot::INGOT_ISA
