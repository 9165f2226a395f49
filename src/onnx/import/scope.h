#pragma once

#include <unordered_map>
#include <unordered_set>

#include "onnx/control/body.h"

namespace ingot::onnx {

/// The importer gives up. Unlike an `Error`, this is never taken to be the fault of one branch.
class ImportLimit : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A node's importer must know `condition`. The graph's importer answers by importing the node for both outcomes.
struct Undecided : std::exception {
    Size condition;

    explicit Undecided(Size asked) : condition(std::move(asked)) {}
};

class CustomOperators;

/// What all scopes know about a graph from `flatten_model`, with its subgraphs.
class GraphIndex {
public:
    GraphIndex(const GraphProto& graph, const CustomOperators& custom);

    const CustomOperators& custom() const { return custom_; }

    /// Null if no initializer has that name.
    const TensorProto* initializer(const std::string& name) const;
    bool is_read_after(const std::string& name, const NodeProto& node) const;
    /// Whether a matrix product, a convolution or a layer that is made of them depends on the name.
    bool feeds_product(const std::string& name) const { return feeding_products_.contains(name); }
    /// Bodies may be imported several times, and nesting multiplies that. Throws `ImportLimit` in the end.
    void count_import();

private:
    void add(const GraphProto& graph);

    const CustomOperators& custom_;
    std::unordered_map<std::string_view, const TensorProto*> initializers_;
    std::unordered_map<const NodeProto*, i64> numbers_;  // a node comes after those of its subgraphs
    std::unordered_map<std::string_view, i64> last_readers_;
    std::unordered_set<std::string_view> feeding_products_;
    i64 import_count_ = 0;
};

/// What the ONNX names stand for in the main graph or in one body.
class Scope {
public:
    Scope(GraphIndex& index, Builder& builder) : index_(index), builder_(builder) {}
    Scope(Scope& outer, Body& body, bool repeats = false)
        : index_(outer.index_),
          builder_(body.builder()),
          outer_(&outer),
          body_(&body),
          is_in_loop_(repeats || outer.is_in_loop_) {}

    GraphIndex& index() const { return index_; }
    Builder& builder() const { return builder_; }
    bool is_in_loop() const { return is_in_loop_; }

    void define(const std::string& name, const Binding& binding) { bindings_[name] = binding; }
    /// Captures what belongs to an outer scope.
    Binding look_up(const std::string& name);
    /// A name that a node has given, in whichever graph it lies: good only for looking at.
    const Binding& peek(const std::string& name) const;
    /// Captures a binding of `owner`, which is this scope or one around it.
    Binding bring(const Scope& owner, const Binding& binding);

    /// Notes a condition that holds from here on.
    void assume(const Size& condition) { facts_.push_back(condition); }
    /// What is assumed here and in the scopes around.
    Shape facts() const;
    /// `condition`, or 0 or 1 if the facts decide it.
    Size decided(const Size& condition) const;
    /// The same, but throws `Undecided` if they do not.
    bool decide(const Size& condition) const;
    /// The size that was first given for `question`, here or in a scope around.
    Size first_asked(const std::string& question, const Size& size);

    /// The node, ready for its importer. Throws `Error` if its opset is too old.
    NodeImport start_node(const NodeProto& node);
    /// Any node but an If.
    void import_node(const NodeProto& node);

private:
    const Scope* owner_of(const std::string& name) const;

    GraphIndex& index_;
    Builder& builder_;
    Scope* outer_ = nullptr;
    Body* body_ = nullptr;
    bool is_in_loop_ = false;
    std::unordered_map<std::string, Binding> bindings_;
    std::unordered_map<const TensorProto*, Binding> weights_;
    Shape facts_;
    std::unordered_map<std::string, Size> questions_;
};

/// Puts the node's name before any `Error` from `work`.
void on_behalf_of(const NodeProto& node, const std::function<void()>& work);

}  // namespace ingot::onnx
