// The graph: nodes in the order in which they run, each an Operation with its results.
//
// A graph is closed. The body of an If or a Loop gets outer values as parameters, and has its own constants. Symbols
// are visible everywhere after the node that binds them, so a pass may move work later but not earlier.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <typeinfo>
#include <vector>

#include "ir/expr/expr.h"
#include "ir/expr/tensor.h"

namespace ingot {

class Builder;
class Graph;
class Node;

/// Sees every field of an operation. Printing, use lists and the merging of equal nodes are all built on it.
class FieldVisitor {
public:
    virtual ~FieldVisitor() = default;
    virtual void field(std::string_view /*name*/, Value*& /*value*/) {}  // may be null
    virtual void field(std::string_view /*name*/, Expr& /*expr*/) {}     // may be empty
    virtual void field(std::string_view /*name*/, Size& /*size*/) {}
    virtual void field(std::string_view /*name*/, Tensor& /*tensor*/) {}
    virtual void field(std::string_view /*name*/, std::shared_ptr<Graph>& /*body*/) {}
    virtual void attribute(std::string_view /*name*/, const std::string& /*text*/) {}

    template <class T>
    void operator()(std::string_view name, T& item) {
        if constexpr (std::is_enum_v<T>) {
            attribute(name, std::to_string(static_cast<int>(item)));
        } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
            attribute(name, fmt::format("{}", item));
        } else if constexpr (requires { item.size() + item.capacity(); }) {
            for (auto& element : item) {
                (*this)(name, element);
            }
        } else if constexpr (requires { item.visit(*this); }) {
            item.visit(*this);
        } else {
            field(name, item);
        }
    }

    /// `names` has one for each item, with ", " between them.
    template <class... Items>
    void each(std::string_view names, Items&... items) {
        ((*this)(take_name(names), items), ...);
    }

private:
    static std::string_view take_name(std::string_view& names) {
        const std::string_view name = names.substr(0, names.find(','));
        names.remove_prefix(std::min(name.size() + 2, names.size()));
        return name;
    }
};

/// Defines `visit` for a struct that is a part of an operation.
#define INGOT_FIELDS(...) \
    void visit(FieldVisitor& visit) { visit.each(#__VA_ARGS__, __VA_ARGS__); }

/// Defines `name` and `visit` for an operation. Its epilogue is a field too, without being listed.
#define INGOT_OPERATION(text, ...)                     \
    const char* name() const override { return text; } \
    void visit(FieldVisitor& visit) override {         \
        visit.each(#__VA_ARGS__, __VA_ARGS__);         \
        if (Expr* finish = epilogue()) {               \
            visit("epilogue", *finish);                \
        }                                              \
    }

/// What a node does. Each is a struct whose fields are its operands and attributes; `visit` must list them all.
class Operation {
public:
    virtual ~Operation() = default;
    virtual const char* name() const = 0;
    virtual void visit(FieldVisitor& visit) = 0;

    /// The expression, over the accumulator and the result's indices, that gives what is stored. Null if it has none.
    virtual Expr* epilogue() { return nullptr; }
    virtual bool bears_epilogue(const Expr& /*longer*/) const { return true; }

    /// The definition in simpler operations, which is also the general kernel. Empty for the simplest ones.
    virtual std::vector<Value*> decompose(Builder& /*builder*/, const Node& /*node*/) const { return {}; }

    /// Whether the operands and results can be what this operation needs. Sizes that differ only in some runs pass.
    virtual bool fits(const Node& /*node*/) const { return true; }

    /// Whether the node stays even though nothing uses its results.
    virtual bool has_effect() const { return false; }
};

class Value {
public:
    Value(i64 id, Type type, Node* producer) : id_(id), type_(std::move(type)), producer_(producer) {}
    Value(const Value&) = delete;
    Value& operator=(const Value&) = delete;

    i64 id() const { return id_; }
    const Type& type() const { return type_; }
    DType dtype() const { return type_.dtype; }
    const Shape& shape() const { return type_.shape; }
    i64 rank() const { return length(type_.shape); }
    /// A negative axis counts from the end.
    const Size& dim(i64 axis) const { return type_.shape.at(axis < 0 ? axis + rank() : axis); }
    Size count() const { return product(type_.shape); }

    /// Null for a parameter of the graph.
    Node* producer() const { return producer_; }
    template <class Op>
    const Op* made_by() const;

    /// Each user once. Being a result of the graph is not among them.
    const std::vector<Node*>& users() const { return users_; }
    bool is_graph_result() const { return result_uses_ > 0; }
    bool is_used() const { return is_graph_result() || !users_.empty(); }
    /// The user, if nothing else sees this value.
    Node* only_user() const { return users_.size() == 1 && !is_graph_result() ? users_.front() : nullptr; }

private:
    friend class Graph;

    i64 id_;
    Type type_;
    Node* producer_;
    std::vector<Node*> users_;
    int result_uses_ = 0;
};

using Values = std::vector<Value*>;

class Node {
public:
    /// The ONNX node that this one comes from.
    std::string name;
    /// The symbols that get their values when this node runs.
    Shape binds;

    Operation& operation() const { return *operation_; }
    template <class Op>
    const Op* as() const {
        return typeid(operation()) == typeid(Op) ? static_cast<const Op*>(operation_.get()) : nullptr;
    }

    /// Every value that the operation names or its expressions load, each once.
    const Values& operands() const { return operands_; }
    const Values& results() const { return results_; }
    Value* result() const { return results_.at(0); }
    std::vector<Graph*> bodies() const;

    /// An erased node lingers until `Graph::sweep`, so that a pass can hold pointers to it.
    bool is_erased() const { return erased_; }

private:
    friend class Graph;

    std::unique_ptr<Operation> operation_;
    Values operands_;
    Values results_;
    std::list<Value> result_storage_;
    std::list<Node>::iterator position_;
    bool erased_ = false;
};

template <class Op>
const Op* Value::made_by() const {
    return producer_ != nullptr ? producer_->as<Op>() : nullptr;
}

class Graph {
public:
    Graph() = default;
    Graph(const Graph&) = delete;
    Graph& operator=(const Graph&) = delete;

    /// An empty graph for an If or a Loop inside this one.
    std::shared_ptr<Graph> new_body() const;

    /// A number for a value or symbol that no other in the model has.
    i64 new_id() { return (*next_id_)++; }

    Value* add_parameter(Type type);
    const Values& parameters() const { return parameters_; }
    const Values& results() const { return results_; }
    void set_results(Values results);

    /// A snapshot, in running order, without erased nodes.
    std::vector<Node*> nodes() const;

    /// Adds a node before `before`, or at the end if that is null. `Builder` is the convenient way.
    Node& insert(Node* before, std::unique_ptr<Operation> operation, const std::vector<Type>& result_types);

    /// Gives a node another operation with the same results.
    static void set_operation(Node& node, std::unique_ptr<Operation> operation);

    /// The two must have one type.
    void replace_uses(Value* old_value, Value* new_value);

    /// Erases `node`, and in turn its operands' producers, unless a result is used, a symbol bound or an effect had.
    static void erase_if_unused(Node& node);
    /// Erases `node` whatever else it does. Its results must have no users but those that are being erased too.
    static void erase(Node& node);
    /// Erases `node` in the same way, and hands over its operation.
    static std::unique_ptr<Operation> take_operation(Node& node);
    void sweep();

private:
    static void link(Node& node);
    static void unlink(Node& node);

    std::shared_ptr<i64> next_id_ = std::make_shared<i64>(0);
    std::list<Value> parameter_storage_;
    Values parameters_;
    Values results_;
    mutable std::list<Node> nodes_;
};

/// Calls `visit` for every size in the node's fields, expressions and result types; not for those inside its bodies.
void for_each_size(const Node& node, const std::function<void(const Size&)>& visit);

/// The value that is to stand for an operand, which may be that operand.
using ValueMap = std::function<Value*(Value*)>;

/// Moves `node` into `graph`, where `Graph::insert` would put it, with other operands. Its results are new values.
Node& move_node(Node& node, Graph& graph, Node* before, const ValueMap& operand_for);

/// Rewrites each expression of `operation` in place. For an operation that is not in a graph.
void transform_expressions(Operation& operation, const std::function<Expr(const Expr&)>& rewrite);

std::string to_string(const Node& node);
std::string to_string(const Graph& graph);

}  // namespace ingot
