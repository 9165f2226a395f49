#include "onnx/import/scope.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "onnx/file/node_order.h"
#include "onnx/import/custom_operator.h"
#include "onnx/import/element_types.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

bool is_product(const NodeProto& node) {
    constexpr std::array kWords = {"MatMul", "Gemm", "Einsum", "Conv", "Attention", "RNN", "GRU", "LSTM"};
    return std::ranges::any_of(kWords, [&](const char* word) { return node.op_type.find(word) != std::string::npos; });
}

}  // namespace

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
    for (const NodeProto& node : std::views::reverse(graph.nodes)) {
        if (is_product(node) || std::ranges::any_of(node.outputs, [&](auto& name) { return feeds_product(name); })) {
            feeding_products_.insert(node.inputs.begin(), node.inputs.end());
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

Shape Scope::facts() const { return outer_ != nullptr ? joined({outer_->facts(), facts_}) : facts_; }

Size Scope::decided(const Size& condition) const {
    std::unordered_map<u64, Size> values;  // of the symbols that the facts fix
    for (const Size& fact : facts()) {
        if (fact == condition || fact == negation(condition)) {
            return fact == condition ? 1 : 0;
        }
        const Atom* test = fact.as_atom();
        for (i64 side = 0; side < 2 && test != nullptr && test->kind == Atom::Kind::kEqual; ++side) {
            if (const Atom* symbol = test->arguments[side].as_atom(); symbol != nullptr) {
                values.emplace(symbol->hash, test->arguments[1 - side]);
            }
        }
    }
    const Size known = substitute(condition, [&](const Atom& symbol) {
        return values.contains(symbol.hash) ? std::optional(values.at(symbol.hash)) : std::nullopt;
    });
    return known.is_constant() ? known : condition;
}

bool Scope::decide(const Size& condition) const {
    const Size known = decided(condition);
    if (!known.is_constant()) {
        throw Undecided(condition);
    }
    return known != 0;
}

Size Scope::first_asked(const std::string& question, const Size& size) {
    for (const Scope* scope = outer_; scope != nullptr; scope = scope->outer_) {
        if (scope->questions_.contains(question)) {
            return scope->questions_.at(question);
        }
    }
    return questions_.try_emplace(question, size).first->second;
}

NodeImport Scope::start_node(const NodeProto& node) {
    index_.count_import();
    builder_.set_name(label_of(node));
    const int since = index_.custom().find(node) != nullptr ? 0 : find_operator(node.op_type)->since;
    if (node.opset < since) {
        fail("the model imports opset {}, which does not have this operator; export it with opset {} or later",
             node.opset, since);
    }
    return {node, *this, mapped(node.inputs, [&](const std::string& name) { return look_up(name); })};
}

void Scope::import_node(const NodeProto& node) {
    on_behalf_of(node, [&] {
        NodeImport import = start_node(node);
        if (const CustomOperator* custom = index_.custom().find(node)) {
            import_custom(import, node, *custom);
        } else {
            find_operator(node.op_type, node.opset)->import(import);
        }
        const Bindings outputs = import.finish();
        for (std::size_t position = 0; position < outputs.size(); ++position) {
            define(node.outputs[position], outputs[position]);
        }
    });
}

void on_behalf_of(const NodeProto& node, const std::function<void()>& work) {
    concerning(fmt::format("node {} ({})", in_quotes(label_of(node)), node.op_type), work);
}

}  // namespace ingot::onnx
