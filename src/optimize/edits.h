// A loop that changes a little of a large carried value must not copy the rest in each iteration. The memory plan lets
// such an edit keep its source's memory if nothing reads the source afterwards, and the passes here see to that.
#pragma once

#include <optional>

#include "ir/graph/graph.h"

namespace ingot {

/// A node on the way from a carried value to its next state: a scatter onto `source`, a concatenation that starts with
/// it, a slice of its start, or an If or a Loop that passes it on.
struct Edit {
    Node* node;
    Value* source;  // without reshapes
};

/// The edits that lead from the parameters in `carried` to the results of `body`, in running order.
std::vector<Edit> edits_in(const Graph& body, const Values& carried);

/// The parameters of one of the node's bodies that get carried values, if those in `given` are.
Values carried_into(const Node& node, const Graph& body, const Values& given);

/// Whether the node is a concatenation of which each part is one stretch.
bool joins_end_to_end(const Node& node);

/// Consecutive elements of `source`, which is without reshapes.
struct Stretch {
    Value* source;
    Size start;
};

/// The stretch of which the node makes a plain copy, if it does.
std::optional<Stretch> stretch_read_by(const Node& node);

/// In the bodies of the graph's loops, moves each edit behind the other readers of its source. What they compute gets a
/// fence if it is used after the edit, so that fusion does not move the reading there.
void read_before_editing(Graph& graph);

void remove_fences(Graph& graph);

}  // namespace ingot
