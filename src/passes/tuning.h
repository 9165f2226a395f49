// The choices that a user can make for the tuned float kernels.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kernels/blocking.h"
#include "support/basics.h"

namespace ingot {

/// What `--tune` decides for a layer, in place of the cost model. Neither changes what the layer computes.
struct LayerChoice {
    std::optional<i64> winograd_tile;  // 0 for the direct method; ignored where Winograd's does not apply
    i64 block_percent = 100;           // the rows or tiles in a block, against the default

    bool operator==(const LayerChoice&) const = default;
};

struct TilingOptions {
    blocking::WeightFormat weights = blocking::WeightFormat::kFloat32;
    /// Only what a GPU has kernels for: no Winograd, and one input for each convolution.
    bool for_gpu = false;
    /// Asked for each layer. `shape` holds all that its speed depends on, so a choice suits every layer with that text.
    std::function<LayerChoice(const std::string& node, const std::string& shape)> choose =
        [](const std::string&, const std::string&) { return LayerChoice(); };
};

}  // namespace ingot
