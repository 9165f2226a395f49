// Splitting a model between Ingot and a host that runs the rest, such as ONNX Runtime.
//
// No list says what Ingot can compile: each group is put through the importer, and a node that it refuses is left out.
// Groups form in waves. The host runs whatever it can, and then one group takes every node that needs nothing more of
// the host. So no path leaves a group and returns to it. Only tensors of known rank pass between the two.
#pragma once

#include "onnx/file/proto.h"

namespace ingot::onnx {

/// Nodes are given by their position in the main graph.
struct Partition {
    struct Group {
        std::vector<i64> nodes;
        std::vector<ValueInfo> inputs;  // with the types that the importer accepted
        std::vector<ValueInfo> outputs;
    };

    std::vector<Group> groups;        // in running order
    std::map<i64, std::string> left;  // with the reason
};

Partition partition(const ModelProto& model);

}  // namespace ingot::onnx
