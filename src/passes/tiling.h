// The passes that put float products and convolutions on tuned kernels.
#pragma once

#include "ir/graph.h"

namespace ingot {

/// Rewrites a transposed convolution as an ordinary one that computes all phases of the stride, and a shuffle.
void untranspose_convolutions(Graph& graph, bool exact);

/// Chooses a method for each convolution, and packs its weights for that.
void tile_convolutions(Graph& graph, bool exact);

void tile_products(Graph& graph);

/// Computes a pointwise convolution inside the depthwise one that it feeds.
void fuse_expansions(Graph& graph);

/// Below this many multiply-adds the general kernel is as quick, and compiles faster.
constexpr double kWorthTiling = 4096;

}  // namespace ingot
