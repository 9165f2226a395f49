#include "onnx/file/node_order.h"

#include <unordered_map>
#include <unordered_set>

#include "support/error.h"

namespace ingot::onnx {
namespace {

using Names = std::vector<std::string_view>;

void add_captured_names(const GraphProto& graph, Names& names) {
    std::unordered_set<std::string_view> own;
    Names read;
    for (const ValueInfo& input : graph.inputs) {
        own.insert(input.name);
    }
    for (const TensorProto& initializer : graph.initializers) {
        own.insert(initializer.name);
    }
    for (const NodeProto& node : graph.nodes) {
        own.insert(node.outputs.begin(), node.outputs.end());
        append(read, names_read_by(node));
    }
    for (const ValueInfo& output : graph.outputs) {
        read.push_back(output.name);
    }
    for (const std::string_view name : read) {
        if (own.insert(name).second) {
            names.push_back(name);
        }
    }
}

}  // namespace

Names names_read_by(const NodeProto& node) {
    Names names(node.inputs.begin(), node.inputs.end());
    for (const Attribute& attribute : node.attributes) {
        if (attribute.graph) {
            add_captured_names(*attribute.graph, names);
        }
    }
    return names;
}

std::string label_of(const NodeProto& node) {
    return node.name.empty() ? fmt::format("{}:{}", node.op_type, node.outputs.empty() ? "" : node.outputs[0])
                             : node.name;
}

std::vector<const NodeProto*> running_order(const GraphProto& graph) {
    std::unordered_map<std::string_view, const NodeProto*> producers;
    for (const NodeProto& node : graph.nodes) {
        for (const std::string& name : node.outputs) {
            if (!name.empty() && !producers.emplace(name, &node).second) {
                fail("more than one node gives {}; export the model again", in_quotes(name));
            }
        }
    }
    std::vector<const NodeProto*> order;
    std::unordered_map<const NodeProto*, bool> finished;
    std::vector<std::pair<const NodeProto*, Names>> path;
    const auto enter = [&](const NodeProto* node) {
        const auto [entry, added] = finished.try_emplace(node, false);
        if (added) {
            path.emplace_back(node, names_read_by(*node));
        } else if (!entry->second) {
            fail("node {} depends on its own output, and a graph must have no cycle", in_quotes(label_of(*node)));
        }
    };
    for (const NodeProto& start : graph.nodes) {
        for (enter(&start); !path.empty();) {
            auto& [node, waiting] = path.back();
            if (waiting.empty()) {
                finished[order.emplace_back(node)] = true;
                path.pop_back();
                continue;
            }
            const auto producer = producers.find(waiting.back());
            waiting.pop_back();
            if (producer != producers.end()) {
                enter(producer->second);
            }
        }
    }
    return order;
}

}  // namespace ingot::onnx
