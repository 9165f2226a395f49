// Packs the weights of an IntegerConv, as kernels/integer_layout.h describes.
#pragma once

#include "ir/quantized_operations.h"

namespace ingot {

/// Weights as `[filter][channel of its group][tap]`.
struct IntegerWeights {
    i64 filters = 0;
    i64 channels = 0;
    i64 taps = 1;
    std::vector<i16> values;

    i64 depth() const { return channels * taps; }
};

/// Sets the weights and their layout in `conv`, which must have its taps, window and groups already. The values must
/// fit in signed bytes unless it is depthwise.
void pack_integer_weights(Builder& builder, const IntegerWeights& weights, IntegerConv& conv);

}  // namespace ingot
