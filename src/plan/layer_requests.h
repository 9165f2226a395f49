// What is asked of each layer, where that differs from what the user asked of the model.
//
// A two-stage detector ranks its proposals, and computes on the best. A small error before that choice gives the later
// layers other inputs, and so other boxes. Under `--precision bf16` the layers before such a choice therefore run as
// under `int16`, which is as small and has some ten times less error.
//
// A product that needs all its digits computes in float32 whatever was asked.
#pragma once

#include <unordered_set>

#include "plan/method.h"

namespace ingot {

class LayerRequests {
public:
    /// While the graph's products and convolutions are still whole.
    LayerRequests(const Graph& graph, const Request& request);

    const Request& of(const Node& node) const;

private:
    Request given_;
    Request finer_;
    Request unrounded_;
    std::unordered_set<const Node*> before_choices_;
};

}  // namespace ingot
