#pragma once

#include "plan/method.h"

namespace ingot {

/// Puts the best offer of the early methods in each node's place.
void choose_early_methods(Graph& graph, const Backend& backend, const Request& request);

/// The offer that is in the node's place, if one is.
inline const Offer* offer_in(const Node& node) { return dynamic_cast<const Offer*>(&node.operation()); }

bool has_method(const Node& node, const Backend& backend, const Request& request);

/// Those of the offer in the node's place, or else of the best one now.
Launches launches_of(const Node& node, const Backend& backend, const Request& request);

}  // namespace ingot
