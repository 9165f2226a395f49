// What is asked of each layer, where that differs from what the user asked of the model.
//
// A two-stage detector ranks its proposals, and computes on the best. A small error before that choice gives the later
// layers other inputs, and so other boxes. Under `--precision bf16` the layers before such a choice therefore run as
// under `int16`, which is as small and has some ten times less error.
//
// Before a last suppression of boxes only the kernels that have both arithmetics keep int16: Winograd's and attention.
// Those are most of a detector, and with all in bfloat16 too many near ties would go the other way.
//
// A product that needs all its digits computes in float32 whatever was asked.
#pragma once

#include <unordered_map>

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
    Request before_suppression_;
    Request unrounded_;
    std::unordered_map<const Node*, unsigned> sequels_;  // what is computed from each layer
};

}  // namespace ingot
