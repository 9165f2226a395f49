// The passes that keep a quantized model in integers.
#pragma once

#include "ir/graph.h"

namespace ingot {

/// Moves bytes instead of floats wherever that changes no result, runs `choose_integer_kernels`, and turns the
/// remaining `Quantize` and `Dequantize` nodes into maps.
void keep_integers(Graph& graph, i64& folding_budget);

/// In its place for a GPU, which computes such layers in floats: turns `Quantize` and `Dequantize` nodes into maps, in
/// time to be fused. Large weights stay bytes, and are dequantized in each run.
void compute_in_floats(Graph& graph);

/// Replaces a convolution or matrix product of dequantized bytes and dequantized constant weights by `IntegerConv`.
void choose_integer_kernels(Graph& graph);

/// Finishes each `IntegerConv` once its layout and epilogue are settled: divides its scales and biases by the output's
/// scale, rounds in floats what is quantized only to be dequantized again, and reads a picture's planes in place.
void refine_integer_kernels(Graph& graph);

}  // namespace ingot
