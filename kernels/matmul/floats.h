// The float engine, and its other doors for kernels that keep their own sums.
#pragma once

#include "kernels/matmul/product.h"

namespace ingot::INGOT_ISA {

/// For panels of any format that widens to floats.
Engine<float> multiply_f32;

/// Multiplies by one group of packed columns, into `patch.sums`, which has room for all rows. Meanwhile the weights
/// that follow in memory are prefetched.
void multiply_group(const Rows<float>& rows, const float* weights, const Patch<float>& patch);

/// Adds to `patch.sums` the product with a stretch of a group of columns, from the line `first` of their `depth` on.
void accumulate_group(const Rows<float>& rows, const Weights<float>& weights, i64 depth, i64 first,
                      const Patch<float>& patch, BlockScratch& scratch);

}  // namespace ingot::INGOT_ISA
