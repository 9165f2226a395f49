#pragma once

#include "ir/operations/basic.h"
#include "support/error.h"

namespace ingot {

/// Adds nodes to a graph. Whatever is small and known at compile time is folded on the spot, so that shape arithmetic
/// has its answer by the time that an importer asks for it. Operands that do not fit throw `Error`.
class Builder {
public:
    using ElementFunction = std::function<Expr(const Shape& at)>;
    using ReducedFunction = std::function<Expr(const Shape& at, const Shape& reduced)>;

    /// Appends to `graph`.
    explicit Builder(Graph& graph) : graph_(&graph) {}
    /// Inserts before `node`, under its name.
    Builder(Graph& graph, Node& node) : graph_(&graph), before_(&node), name_(node.name) {}

    Graph& graph() const { return *graph_; }
    /// The name of the nodes that follow.
    void set_name(std::string name) { name_ = std::move(name); }
    const std::string& name() const { return name_; }

    /// Adds a node as it is, with no folding.
    template <class Op>
    Node& add_node(Op operation, const std::vector<Type>& result_types) {
        Node& node = graph_->insert(before_, std::make_unique<Op>(std::move(operation)), result_types);
        node.name = name_;
        return node;
    }
    template <class Op>
    Value* add(Op operation, const Type& result_type) {
        return add_node(std::move(operation), {result_type}).result();
    }

    /// Some node must list it in `binds`. `origin` completes the phrase "it depends on ...".
    Size new_symbol(std::string origin, Range range = kExtentRange);

    Value* constant(Tensor tensor);
    /// A tensor of rank 0.
    Value* scalar(const Expr& element);
    /// An i64 vector.
    Value* sizes(const Shape& elements);
    Value* sizes(const Shape& elements, const Type& type);
    /// The elements of an integer or bool tensor of fixed shape, as sizes. Those that are data become new symbols.
    Shape read_sizes(Value* value);
    Size read_size(const Expr& element) { return read_sizes(scalar(element))[0]; }

    /// Refuses the model if `condition` never holds; otherwise checks it at run time unless it always does.
    /// Each "{}" in the message stands for one of `shown`.
    void require(const Size& condition, const std::string& message, const Shape& shown = {});
    /// Returns the simpler of the two. `what` is the subject of "... differ".
    Size require_equal(const Size& a, const Size& b, const std::string& what);
    /// `size` as an extent: requires it to be one, and tells the simplifier so.
    Size require_extent(const Size& size, const std::string& what);
    Shape require_extents(const Shape& sizes, const std::string& what);
    Shape broadcast_shapes(const Shape& a, const Shape& b);

    Value* map(const Shape& shape, const ElementFunction& element);
    Value* map(const Shape& shape, const Expr& body);
    /// Broadcasts the operands against each other, and gives `element` one element of each.
    Value* elementwise(const Values& operands, const std::function<Expr(const Exprs&)>& element);
    /// The same for one operand.
    Value* each(Value* value, const std::function<Expr(const Expr&)>& function);
    Value* cast(Value* value, DType dtype);
    /// Axis `k` of the result is axis `order[k]` of `value`.
    Value* transpose(Value* value, const std::vector<i64>& order);
    /// `count` elements along `axis` from `start`, which the caller knows to be in range.
    Value* slice(Value* value, i64 axis, const Size& start, const Size& count);
    /// The caller knows that the element counts agree.
    Value* reshape(Value* value, const Shape& shape);
    Value* concat(const Values& parts, i64 axis);
    /// See `Scatter`.
    Value* scatter(Value* base, const Shape& extents, const Expr& position, const Expr& update);

    Value* reduce(Reduction reduction, const Shape& shape, const Shape& extents, const ReducedFunction& element);
    /// Reduces the axes whose entry in `reduced` is 1, and keeps them with size 1. The entries may be run-time sizes.
    Value* reduce_axes(Reduction reduction, Value* value, const Shape& reduced);

private:
    Value* folded(Value* value);

    Graph* graph_;
    Node* before_ = nullptr;
    std::string name_;
};

/// The elements of `value` if they are known as sizes, without adding anything to the graph.
std::optional<Shape> known_sizes(const Value* value);

/// Puts `replacement` in the place of the node's only result, and erases what is no longer used.
void replace_node(Graph& graph, Node& node, Value* replacement);

/// `items` with entry `k` taken from position `order[k]`.
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const std::vector<i64>& order) {
    return mapped(order, [&](i64 position) { return items[position]; });
}

std::vector<i64> inverse_order(const std::vector<i64>& order);

/// `first` and all the axes after it.
std::vector<i64> axes_from(i64 first, i64 rank);

/// The result of a Map, Reduce or Concat whose operands and sizes are all constant. Nothing for any other node, for one
/// that would fault (which is left to the run), and for a reduction that would take too long.
std::optional<Tensor> evaluate(const Node& node);

}  // namespace ingot
