// The passes. Each works on one graph; plan/pipeline.cpp applies them to bodies too, and says why they come in that
// order.
#pragma once

#include "ir/graph/builder.h"
#include "ir/graph/model.h"

namespace ingot {

/// Gives `rule` each node of that operation, and a builder that inserts before it. The value that the rule returns
/// replaces the node's result, unless it is null.
template <class Op, class Rule>
void rewrite_each(Graph& graph, Rule rule) {
    for (Node* node : graph.nodes()) {
        if (const Op* operation = node->is_erased() ? nullptr : node->as<Op>()) {
            Builder builder(graph, *node);
            if (Value* replacement = rule(builder, *operation, *node)) {
                replace_node(graph, *node, replacement);
            }
        }
    }
}

/// In all bodies.
i64 constant_bytes(const Graph& graph);

/// The bytes that folding may make in all, for a graph as it was imported.
i64 folding_budget(const Graph& graph);

/// Computes the nodes whose operands are constant, unless the result would be far larger than they are, or larger than
/// what is left of `budget`.
void fold_constants(Graph& graph, i64& budget);

/// Keeps the first of nodes that do the same.
void merge_duplicates(Graph& graph);

/// Removes what no output and no check depends on, in all bodies.
void remove_dead_code(Model& model);

/// Replaces the reductions and maps that spell out a layer or RMS normalization by one operation.
void recognize_normalization(Graph& graph);

/// Makes one product of those that give queries, keys and values from the same input.
void merge_projections(Graph& graph);

/// Replaces two products with a softmax between them by one operation.
void recognize_attention(Graph& graph);

/// Lets attention read its operands where they lie and write its heads merged, or else decomposes it.
void read_attention_in_place(Graph& graph);

/// Rewrites a transposed convolution as ordinary ones that compute the phases of the stride, and a shuffle.
void untranspose_convolutions(Graph& graph);

/// Rewrites a convolution over three axes as one over two, unless its groups are so narrow that their channels fill the
/// lanes.
void slice_volumes(Graph& graph);

/// Decomposes a convolution with a weight that is infinite or NaN, since tuned kernels multiply the padding too.
void skip_padding(Graph& graph);

/// Moves transposes later until they cancel, so that a network stays channels-last between its convolutions.
void propagate_layout(Graph& graph);

/// Gives softmax and normalization their row kernels, or else decomposes them in time to be fused.
void choose_row_kernels(Graph& graph);

/// Computes a map inside its only user, where that reads each element in place.
void fuse_elementwise(Graph& graph);

/// The same wherever it adds no work, and for views whatever their number of users.
void fuse_maps(Graph& graph);

/// Reads a concatenation of slices of one tensor, such as a roll, as a view.
void join_slices(Graph& graph);

/// Reduces many terms to few results in two stages, of which the first has work for every thread.
void stage_reductions(Graph& graph);

/// Computes a map in the epilogue of the operation that feeds it.
void fuse_epilogues(Graph& graph);

/// False if the operation has no decomposition.
bool decompose_node(Graph& graph, Node& node);

/// Replaces every operation that has a decomposition by it.
void decompose(Graph& graph);

/// Copies what a graph returns but did not compute, so that the receiver owns each result's memory.
/// A body owns its first `owned_parameters`.
void own_results(Graph& graph, i64 owned_parameters);

// The passes that keep a quantized model in integers.

/// Moves bytes instead of floats wherever that changes no result, runs `multiply_bytes`, and turns the
/// remaining `Quantize` and `Dequantize` nodes into maps.
void keep_integers(Graph& graph, i64& folding_budget);

/// In its place for a machine that computes such layers in floats: turns `Quantize` and `Dequantize` nodes into maps,
/// in time to be fused. Weights are folded, and become bytes again when they are packed.
void compute_in_floats(Graph& graph);

/// Gives a convolution or matrix product of dequantized bytes and dequantized constant weights the bytes themselves.
void multiply_bytes(Graph& graph);

/// Once the epilogue of such a product is settled: divides its scales and biases by the output's scale, and rounds in
/// floats what is quantized only to be dequantized again.
void fold_output_scales(Graph& graph);

}  // namespace ingot
