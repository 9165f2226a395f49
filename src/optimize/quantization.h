// The passes that keep a quantized model in integers.
#pragma once

#include "ir/graph/graph.h"

namespace ingot {

/// Moves bytes instead of floats wherever that changes no result, runs `multiply_bytes`, and turns the
/// remaining `Quantize` and `Dequantize` nodes into maps.
void keep_integers(Graph& graph, i64& folding_budget);

/// In its place for a machine that computes such layers in floats: turns `Quantize` and `Dequantize` nodes into maps,
/// in time to be fused. Large weights stay bytes, and are dequantized in each run.
void compute_in_floats(Graph& graph);

/// Gives a convolution or matrix product of dequantized bytes and dequantized constant weights the bytes themselves.
void multiply_bytes(Graph& graph);

/// Once the epilogue of such a product is settled: divides its scales and biases by the output's scale, and rounds in
/// floats what is quantized only to be dequantized again.
void fold_output_scales(Graph& graph);

}  // namespace ingot
