#pragma once

#include "onnx/file/proto.h"

namespace ingot::onnx {

/// The node's name or, if it has none, its operator and first output.
std::string label_of(const NodeProto& node);

/// The node's inputs, and the outer names that its subgraphs read.
std::vector<std::string_view> names_read_by(const NodeProto& node);

/// The nodes in an order in which each follows those that feed it or its subgraphs; the file's own if that is one.
/// Throws for a cycle.
std::vector<const NodeProto*> running_order(const GraphProto& graph);

}  // namespace ingot::onnx
