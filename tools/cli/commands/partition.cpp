#include "onnx/import/partition.h"

#include "onnx/file/node_order.h"
#include "tools/cli/command.h"
#include "tools/cli/json.h"

namespace ingot::cli {
namespace {

struct PartitionArguments {
    Path model;
    bool json = false;
};

Json describe(const std::vector<onnx::ValueInfo>& values) {
    Json list = Json::array();
    for (const onnx::ValueInfo& value : values) {
        Json shape = value.type.shape ? Json::array() : Json();
        for (const onnx::Dimension& size : value.type.shape.value_or(std::vector<onnx::Dimension>())) {
            shape.push_back(size.value ? Json(*size.value) : (size.name.empty() ? Json() : Json(size.name)));
        }
        list.push_back({{"name", value.name}, {"onnx_type", value.type.data_type}, {"shape", shape}});
    }
    return list;
}

Json describe(const onnx::Partition& partition) {
    const auto group = [](const onnx::Partition::Group& one) {
        return Json{{"nodes", one.nodes}, {"inputs", describe(one.inputs)}, {"outputs", describe(one.outputs)}};
    };
    const auto left = [](const auto& entry) { return Json{{"node", entry.first}, {"reason", entry.second}}; };
    return {{"groups", mapped(partition.groups, group)}, {"left", mapped(partition.left, left)}};
}

void print_partition(const PartitionArguments& arguments) {
    const onnx::ModelProto model = onnx::read_model(arguments.model);
    const onnx::Partition partition = onnx::partition(model);
    if (arguments.json) {
        print_json(describe(partition));
        return;
    }
    const auto label = [&](i64 node) { return onnx::label_of(model.graph.nodes[node]); };
    std::vector<Row> rows = {{"group", "nodes", "first", "last"}};
    for (const onnx::Partition::Group& group : partition.groups) {
        rows.push_back({std::to_string(rows.size()), std::to_string(group.nodes.size()), label(group.nodes.front()),
                        label(group.nodes.back())});
    }
    print_table("rrll", rows);
    rows = {{"left", "why"}};
    for (const auto& [node, reason] : partition.left) {
        rows.push_back({label(node), reason});
    }
    if (!partition.left.empty()) {
        print_line();
        print_table("ll", rows);
    }
}

}  // namespace

Command partition_command() {
    const auto arguments = std::make_shared<PartitionArguments>();
    return {.name = "partition",
            .summary = "List the groups of a model's nodes that can be compiled, and why the others cannot",
            .options = {{"model", "FILE", &arguments->model, "An ONNX model", Need::kRequired},
                        json_option(arguments->json)},
            .run = [arguments] { print_partition(*arguments); }};
}

}  // namespace ingot::cli
