// The passes that put float products and convolutions on tuned kernels.
#pragma once

#include "ir/operations.h"
#include "passes/tuning.h"

namespace ingot {

/// Rewrites a transposed convolution as ordinary ones that compute the phases of the stride, and a shuffle.
void untranspose_convolutions(Graph& graph);

/// Rewrites a convolution over three axes as one over two.
void slice_volumes(Graph& graph);

/// Chooses a method for each convolution, and packs its weights for that.
void tile_convolutions(Graph& graph, bool exact, const TilingOptions& options);

void tile_products(Graph& graph, const TilingOptions& options);

/// Computes a pointwise convolution inside the depthwise one that it feeds.
void fuse_expansions(Graph& graph);

/// Where a pointwise convolution's input is scaled by channel, as in squeeze-and-excite, scales its weights instead.
void scale_weights_instead(Graph& graph);

/// Stores the packed weights of products and direct convolutions in a narrow format.
void narrow_weights(Graph& graph, blocking::WeightFormat format);

/// Below this many multiply-adds the general kernel is as quick, and compiles faster.
inline double worth_tiling(const Value* weights) { return constant_of(weights) != nullptr ? 256 : 4096; }

/// Sizes as `TilingOptions::choose` is told them, with "?" for those that are dynamic.
inline std::string tuning_text(const Shape& sizes) {
    return join(sizes, "x", [](const Size& size) { return size.is_constant() ? to_string(size) : "?"; });
}

}  // namespace ingot
