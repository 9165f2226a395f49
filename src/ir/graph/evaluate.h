#pragma once

#include <optional>

#include "ir/graph/graph.h"

namespace ingot {

/// The result of a Map, Reduce or Concat whose operands and sizes are all constant. Nothing for any other node, for one
/// that would fault (which is left to the run), and for a reduction that would take too long.
std::optional<Tensor> evaluate(const Node& node);

}  // namespace ingot
