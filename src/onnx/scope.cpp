#include "onnx/scope.h"

#include "onnx/custom_operator.h"
#include "onnx/element_types.h"
#include "onnx/node_order.h"
#include "onnx/operator_table.h"

namespace ingot::onnx {

GraphIndex::GraphIndex(const GraphProto& graph, const CustomOperators& custom) : custom_(custom) {
    add(graph);
    for (const ValueInfo& output : graph.outputs) {
        last_readers_[output.name] = length(numbers_);
    }
}

void GraphIndex::add(const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializers) {
        initializers_[tensor.name] = &tensor;
    }
    for (const NodeProto& node : graph.nodes) {
        std::vector<std::string_view> read(node.inputs.begin(), node.inputs.end());
        for (const Attribute& attribute : node.attributes) {
            if (attribute.graph) {
                add(*attribute.graph);
                for (const ValueInfo& output : attribute.graph->outputs) {
                    read.push_back(output.name);
                }
            }
        }
        const i64 number = length(numbers_);
        numbers_[&node] = number;
        for (const std::string_view name : read) {
            last_readers_[name] = number;
        }
    }
}

const TensorProto* GraphIndex::initializer(const std::string& name) const {
    const auto found = initializers_.find(name);
    return found != initializers_.end() ? found->second : nullptr;
}

bool GraphIndex::is_read_after(const std::string& name, const NodeProto& node) const {
    const auto found = last_readers_.find(name);
    return !name.empty() && found != last_readers_.end() && found->second > numbers_.at(&node);
}

void GraphIndex::count_import() {
    if (++import_count_ > 100'000 + (64 * length(numbers_))) {
        fail<ImportLimit>("its loops and branches are nested too deeply; fix its sizes with --shape or --dim");
    }
}

const Scope* Scope::owner_of(const std::string& name) const {
    const Scope* scope = this;
    while (scope != nullptr && !scope->bindings_.contains(name)) {
        scope = scope->outer_;
    }
    return scope;
}

Binding Scope::look_up(const std::string& name) {
    if (name.empty()) {
        return {};
    }
    if (const Scope* owner = owner_of(name)) {
        return bring(*owner, owner->bindings_.at(name));
    }
    // Weights are made where they are used, so that their conversions fold there.
    const TensorProto* tensor = index_.initializer(name);
    if (tensor == nullptr) {
        fail("{} is used, but nothing in the model gives it", in_quotes(name));
    }
    Binding& weight = weights_[tensor];
    return weight.exists() ? weight : weight = import_tensor(builder_, *tensor);
}

const Binding& Scope::peek(const std::string& name) const {
    const Scope* owner = owner_of(name);
    INGOT_ASSERT(owner != nullptr);
    return owner->bindings_.at(name);
}

Binding Scope::bring(const Scope& owner, const Binding& binding) {
    return &owner == this ? binding : body_->capture(outer_->bring(owner, binding));
}

Shape Scope::facts() const {
    Shape all = outer_ != nullptr ? outer_->facts() : Shape();
    all.insert(all.end(), facts_.begin(), facts_.end());
    return all;
}

Size Scope::decided(const Size& condition) const {
    for (const Size& fact : facts()) {
        if (fact == condition || fact == negation(condition)) {
            return fact == condition ? 1 : 0;
        }
    }
    return condition;
}

NodeImport Scope::start_node(const NodeProto& node) {
    index_.count_import();
    builder_.set_name(label_of(node));
    const int since = index_.custom().find(node) != nullptr ? 0 : find_operator(node.op_type)->since;
    if (node.opset < since) {
        fail("its form in opset {} is not supported; convert the model to opset {} or later", node.opset, since);
    }
    std::vector<Binding> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) {
        inputs.push_back(look_up(name));
    }
    return {node, *this, std::move(inputs)};
}

void Scope::import_node(const NodeProto& node) {
    on_behalf_of(node, [&] {
        NodeImport import = start_node(node);
        if (const CustomOperator* custom = index_.custom().find(node)) {
            import_custom(import, node, *custom);
        } else {
            find_operator(node.op_type)->import(import);
        }
        const std::vector<Binding> outputs = import.finish();
        for (std::size_t position = 0; position < outputs.size(); ++position) {
            define(node.outputs[position], outputs[position]);
        }
    });
}

void on_behalf_of(const NodeProto& node, const std::function<void()>& work) {
    try {
        work();
    } catch (const Error& error) {
        fail("node {} ({}): {}", in_quotes(label_of(node)), node.op_type, error.what());
    }
}

}  // namespace ingot::onnx
