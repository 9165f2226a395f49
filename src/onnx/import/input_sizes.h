// What a graph demands of its inputs beyond what the file declares.
//
// A file promises less than it seems to: exporters give one name to sizes that differ in use. So each axis of an input
// starts as a symbol of its own, and an input without a shape starts with an open rank. The checks that the importer
// then adds tell which of that freedom the graph refuses anyway. A second import without it has simpler sizes.
//
// A mask of one row could be broadcast over a batch, and allowing for that costs a transformer passes in every layer.
// So in a model with attention, sizes of one name are also tied where they are broadcast together.
#pragma once

#include "ir/graph/model.h"

namespace ingot::onnx {

/// The model's inputs, with one symbol for sizes that have one name and are tied, and with the rank and the sizes
/// of an input that can only have one rank. Nothing if there is nothing of that kind.
std::optional<std::vector<Port>> narrowed_inputs(const Model& model);

}  // namespace ingot::onnx
