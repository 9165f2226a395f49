#pragma once

#include "plan/layer_requests.h"

namespace ingot {

/// The bytes that offers may add to the library.
i64 room_to_grow(i64 weight_bytes, const Request& request);

/// Puts the best offer of the early methods in each node's place. What they add to the library is taken from `room`.
void choose_early_methods(Graph& graph, const Backend& backend, const LayerRequests& requests, i64& room);

/// Lets each of those offers take on the node that reads its result, which then stays in the cache.
void fuse_pairs(Graph& graph);

/// The offer that is in the node's place, if one is.
inline const Offer* offer_in(const Node& node) { return dynamic_cast<const Offer*>(&node.operation()); }

bool has_method(const Node& node, const Backend& backend, const Request& request);

/// Those of the offer in the node's place, or else of the best one now.
Launches launches_of(const Node& node, const Backend& backend, const Request& request);

}  // namespace ingot
