#include "onnx/importer.h"

#include <algorithm>
#include <unordered_map>

#include "onnx/element_types.h"
#include "onnx/node_order.h"
#include "onnx/operator_table.h"

namespace ingot::onnx {
namespace {

void find_unsupported(const GraphProto& graph, std::map<std::string, std::string>& first_nodes) {
    for (const NodeProto& node : graph.nodes) {
        if (!node.domain.empty() || find_operator(node.op_type) == nullptr) {
            first_nodes.emplace(node.domain.empty() ? node.op_type : node.domain + "::" + node.op_type, label_of(node));
        }
        for (const Attribute& attribute : node.attributes) {
            if (attribute.graph) {
                find_unsupported(*attribute.graph, first_nodes);
            }
        }
    }
}

void refuse_unsupported(const ModelProto& proto) {
    std::map<std::string, std::string> first_nodes;
    find_unsupported(proto.graph, first_nodes);
    if (!first_nodes.empty()) {
        fail("unsupported operators: {}; export the model without them", join(first_nodes, ", ", [](const auto& entry) {
                 return fmt::format("{} (node {})", in_quotes(entry.first), in_quotes(entry.second));
             }));
    }
}

class Importer {
public:
    Importer(const ModelProto& proto, const ImportOptions& options)
        : proto_(proto), options_(options), builder_(*model_.graph) {}

    Model run() {
        for (const TensorProto& initializer : proto_.graph.initializers) {
            initializers_[initializer.name] = &initializer;
        }
        import_inputs();
        for (const NodeProto* node : running_order(proto_.graph)) {
            import_node(*node);
        }
        Values results;
        for (const ValueInfo& output : proto_.graph.outputs) {
            builder_.set_name(output.name);
            results.push_back(import_output(output));
        }
        model_.graph->set_results(results);
        model_.metadata = proto_.metadata;
        return std::move(model_);
    }

private:
    void import_inputs() {
        std::vector<const ValueInfo*> inputs;
        for (const ValueInfo& input : proto_.graph.inputs) {
            if (!initializers_.contains(input.name)) {
                inputs.push_back(&input);
            }
        }
        // A shape that is fixed fixes its named sizes in the other inputs too.
        for (const auto& [name, shape] : options_.shapes) {
            const auto found = std::ranges::find(inputs, name, &ValueInfo::name);
            if (found == inputs.end()) {
                fail("--shape names {}, but the inputs are {}", in_quotes(name),
                     join(inputs, ", ", [](const ValueInfo* input) { return in_quotes(input->name); }));
            }
            fix_shape(**found, shape);
        }
        for (const ValueInfo* input : inputs) {
            try {
                import_input(*input);
            } catch (const Error& error) {
                fail("input {}: {}", in_quotes(input->name), error.what());
            }
        }
        for (const auto& [name, size] : options_.dims) {
            if (!named_sizes_.contains(name) || named_sizes_.at(name) != size) {
                fail("--dim {}={} fits no input: none has a size of that name, or --shape gives it another value",
                     in_quotes(name), size);
            }
        }
    }

    void fix_shape(const ValueInfo& input, const std::vector<i64>& shape) {
        const std::vector<Dimension> declared = input.type.shape.value_or(std::vector<Dimension>(shape.size()));
        if (declared.size() != shape.size()) {
            fail("--shape gives {} {} axes, but it has {}", in_quotes(input.name), shape.size(), declared.size());
        }
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            const Size fixed = declared[axis].name.empty()
                                   ? declared[axis].value.value_or(shape[axis])
                                   : named_sizes_.try_emplace(declared[axis].name, shape[axis]).first->second;
            if (fixed != shape[axis]) {
                fail("--shape makes axis {} of {} {}, but it must be {}", axis, in_quotes(input.name), shape[axis],
                     fixed);
            }
        }
    }

    Size size_of(const Dimension& dimension, const std::string& input, std::size_t axis) {
        const std::string origin = fmt::format("axis {} of input {}", axis, in_quotes(input));
        if (dimension.value) {
            return builder_.require_extent(*dimension.value, origin);
        }
        if (dimension.name.empty() || dimension.name == "?" || dimension.name == "-1") {
            return builder_.new_symbol(origin);
        }
        const auto fixed = options_.dims.find(dimension.name);
        const Size size = fixed != options_.dims.end()
                              ? Size(fixed->second)
                              : builder_.new_symbol(fmt::format("{} ({})", in_quotes(dimension.name), origin));
        return named_sizes_.try_emplace(dimension.name, size).first->second;
    }

    void import_input(const ValueInfo& input) {
        Port port{.name = input.name, .element_type = element_type(input.type.data_type)};
        if (const auto fixed = options_.shapes.find(input.name); fixed != options_.shapes.end()) {
            port.shape.assign(fixed->second.begin(), fixed->second.end());
        } else if (input.type.shape) {
            for (const Dimension& dimension : *input.type.shape) {
                port.shape.push_back(size_of(dimension, input.name, port.shape.size()));
                port.axis_names.push_back(dimension.name);
            }
        } else {
            fail("the model does not say how many axes it has; give them with --shape");
        }
        port.axis_names.resize(port.shape.size());
        builder_.set_name(input.name);
        Value* stored = model_.graph->add_parameter(storage_type(port.element_type, port.shape));
        bindings_[input.name] = from_storage(builder_, stored, port.element_type, port.shape);
        model_.inputs.push_back(port);
    }

    Value* import_output(const ValueInfo& output) {
        const Binding binding = look_up(output.name);
        Port port{.name = output.name, .element_type = binding.type, .shape = binding.value->shape()};
        const bool declared = output.type.shape && output.type.shape->size() == port.shape.size();
        for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
            port.axis_names.push_back(declared ? (*output.type.shape)[axis].name : "");
        }
        model_.outputs.push_back(port);
        return to_storage(builder_, binding);
    }

    Binding look_up(const std::string& name) {
        if (const auto found = bindings_.find(name); found != bindings_.end()) {
            return found->second;
        }
        if (const auto found = initializers_.find(name); found != initializers_.end()) {
            return bindings_[name] = import_tensor(builder_, *found->second);
        }
        fail("{} is used, but nothing in the model gives it", in_quotes(name));
    }

    void import_node(const NodeProto& node) {
        try {
            builder_.set_name(label_of(node));
            std::vector<Binding> inputs;
            for (const std::string& name : node.inputs) {
                inputs.push_back(name.empty() ? Binding() : look_up(name));
            }
            const Operator& entry = *find_operator(node.op_type);
            const i64 opset = proto_.opsets.contains("") ? proto_.opsets.at("") : 0;
            if (opset < entry.since) {
                fail("its form in opset {} is not supported; convert the model to opset {} or later", opset,
                     entry.since);
            }
            NodeImport import(node, opset, builder_, std::move(inputs));
            entry.import(import);
            const std::vector<Binding> outputs = import.finish();
            for (std::size_t position = 0; position < outputs.size(); ++position) {
                bindings_[node.outputs[position]] = outputs[position];
            }
        } catch (const Error& error) {
            fail("node {} ({}): {}", in_quotes(label_of(node)), node.op_type, error.what());
        }
    }

    const ModelProto& proto_;
    const ImportOptions& options_;
    Model model_;
    Builder builder_;
    std::unordered_map<std::string, const TensorProto*> initializers_;
    std::unordered_map<std::string, Binding> bindings_;
    std::map<std::string, Size> named_sizes_;
};

}  // namespace

Model import_model(const ModelProto& proto, const ImportOptions& options) {
    refuse_unsupported(proto);
    return Importer(proto, options).run();
}

}  // namespace ingot::onnx
