// Importing the nodes of a graph, which is simple but where ranks follow the data.
//
// Rank is static, yet PyTorch writes `x.squeeze(1)` as "if axis 1 has size 1, then Squeeze, else Identity". So an If
// forks the import into two paths, and the nodes that depend on it are imported on each, until the values that are
// still needed have the same ranks on all. Usually that is at once. Only then is the If added to the graph. Any other
// node forks the import in the same way if its importer must know a rank or a length that the data decide.
//
// A path on which a node cannot be imported becomes a run-time check of the condition, and the other takes its place.
// A path may fork again. Paths whose ranks agree are joined even while others differ, so the work grows with the number
// of different ranks, not with the number of Ifs in a row. At the end of the graph, or when they grow too many, all are
// joined, and the ranks that still differ are left open: see open_rank.h.
#pragma once

#include "onnx/import/scope.h"

namespace ingot::onnx {

/// How the message of such a check begins. The error of the node follows.
constexpr std::string_view kDroppedBranch = "these inputs take a branch that cannot run: ";

/// Imports the nodes, and returns the graph's outputs. Its inputs must be defined in `scope`.
Bindings import_graph(Scope& scope, const GraphProto& graph);

}  // namespace ingot::onnx
