// The passes that keep a quantized model in integers.
#pragma once

#include "ir/graph.h"

namespace ingot {

/// Moves bytes instead of floats wherever that changes no result, runs `choose_integer_kernels`, and turns the
/// remaining `Quantize` and `Dequantize` nodes into maps.
void keep_integers(Graph& graph);

/// Replaces a convolution or matrix product of dequantized bytes and dequantized constant weights by `IntegerConv`.
void choose_integer_kernels(Graph& graph);

/// Takes the division out of the epilogue of an `IntegerConv`, by dividing its scales and biases beforehand.
void fold_requantization(Graph& graph);

}  // namespace ingot
