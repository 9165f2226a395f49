// Finds a product whose left side is a softmax of another product.
//
// Exporters spell the rest in many ways, so nothing here matches nodes. One weight is traced back to the softmax, and
// one score from there to the first product; whatever lies between becomes the kernel's `score` expression. The indices
// that arrive at the operands say where queries, keys and values lie, whatever reshapes and transposes came before.
#include "ir/attention.h"

#include <algorithm>
#include <cmath>

#include "ir/builder.h"
#include "ir/linear_operations.h"
#include "ir/normalization.h"
#include "ir/views.h"
#include "passes/passes.h"
#include "passes/tracing.h"

namespace ingot {
namespace {

Expr product_value() { return accumulator(DType::kF32); }

bool has_accumulator(const Expr& expr) {
    bool found = false;
    for_each_part(expr, [&](const Expr& part) { found = found || part.kind() == Expr::Kind::kAccumulator; });
    return found;
}

bool is_plain_product(const Value* value) {
    const auto* product = value->made_by<MatMul>();
    return product != nullptr && product->finish == product_value();
}

bool is_row_softmax(const Value* value) {
    const auto* softmax = value->made_by<Normalize>();
    return softmax != nullptr && softmax->kind == Normalization::kSoftmax && value->dtype() == DType::kF32 &&
           value->dim(-1) != 0 && softmax->axes == std::vector{value->rank() - 1};
}

/// The element of a product's operand that contributes to the result at `at`.
Expr operand_element(const Value* result, Value* operand, Shape at, const Size& row, const Size& column) {
    Shape shape = result->shape();
    const i64 last = length(shape) - 1;
    shape[last - 1] = operand->dim(-2);
    shape[last] = operand->dim(-1);
    at[last - 1] = row;
    at[last] = column;
    return load_broadcast(operand, at, shape);
}

/// The strides of `address` over the index `row` and the columns, if the rest of it depends on the head alone.
std::optional<Attention::Matrices> as_matrices(Value* base, const Size& address, i64 row) {
    const std::optional<Size> row_stride = stride_along(address, row);
    const std::optional<Size> column_stride = stride_along(address, Attention::kColumn);
    const i64 other = row == Attention::kQuery ? Attention::kKey : Attention::kQuery;
    if (!row_stride || !column_stride || row_stride->has_index() || column_stride->has_index() ||
        address.uses_index(other)) {
        return std::nullopt;
    }
    const Size offset = substitute_indices(address, Shape(Attention::kFirstHeadAxis, 0));
    return Attention::Matrices{
        .base = base, .offset = offset, .row_stride = *row_stride, .column_stride = *column_stride};
}

/// Whether multiplying by `factor` at another point of the computation is as good.
bool is_moderate(double factor) { return std::abs(factor) > 0x1p-20 && std::abs(factor) < 0x1p20; }

/// Follows `element` back through views for as long as strides describe it. With `scale`, also through constant
/// factors, by which that is then multiplied.
std::optional<Attention::Matrices> locate(Expr element, i64 row, double* scale) {
    std::optional<Attention::Matrices> best;
    for (double factor = scale != nullptr ? *scale : 1; element;) {
        if (const std::optional<Scaled> scaled = scale != nullptr ? as_scaled(element) : std::nullopt) {
            factor *= scaled->factor;
            element = scaled->rest;
            continue;
        }
        if (element.kind() != Expr::Kind::kLoad || !static_indices(element) || !is_moderate(factor)) {
            break;
        }
        if (const auto found = as_matrices(element->source, address_of(element).offset, row)) {
            best = found;
            if (scale != nullptr) {
                *scale = factor;
            }
        }
        element = definition_of(element);
    }
    return best;
}

/// The condition under which `weight`, an expression over the softmax's result, is zero instead of that result.
Expr drop_condition(const Expr& weight) {
    if (weight == product_value()) {
        return holds(0);
    }
    if (weight.kind() != Expr::Kind::kSelect) {
        return {};
    }
    const i64 kept = weight.argument(1) == product_value() ? 1 : 2;
    if (weight.argument(kept) != product_value() || weight.argument(3 - kept).as_number() != 0) {
        return {};
    }
    const Expr& test = weight.argument(0);
    const Expr is_number = equal(product_value(), product_value());
    const bool by_row = !has_accumulator(test) && !uses_index(test, Attention::kKey);
    if (!by_row && test != (kept == 1 ? is_number : negation(is_number))) {
        return {};
    }
    return kept == 1 ? negation(test) : test;
}

/// A constant whose elements are all alike, such as a mask that hides nothing, need not be read.
Expr without_uniform_loads(const Expr& expr) {
    return transform(expr, [](const Expr& part) {
        const Tensor* tensor = part.kind() == Expr::Kind::kLoad ? constant_of(part->source) : nullptr;
        if (tensor == nullptr || !static_indices(part) || tensor->bytes().size() == 0) {
            return part;
        }
        const std::string_view bytes = tensor->bytes().view();
        const std::size_t width = byte_width(part.dtype());
        return bytes.starts_with(bytes.substr(width)) ? literal(part.dtype(), tensor->scalar(0)) : part;
    });
}

/// Whether consecutive queries read consecutive elements, or the same one.
bool suits_lanes(const Expr& mask) {
    const auto is_contiguous = [](const Expr& element) {
        const std::optional<Size> stride = stride_along(address_of(element).offset, Attention::kQuery);
        return stride && stride->range().low >= 0 && stride->range().high <= 1;
    };
    return !uses_index(mask, Attention::kQuery) ||
           (is_vectorizable(mask, Attention::kQuery) && std::ranges::all_of(loads_in(mask), is_contiguous));
}

class Recognizer {
public:
    Recognizer(Graph& graph, Node& node) : graph_(graph), node_(node), builder_(graph, node) {
        const MatMul& product = *node.as<MatMul>();
        attention_.heads.assign(node.result()->shape().begin(), node.result()->shape().end() - 2);
        attention_.query_count = node.result()->dim(-2);
        attention_.key_count = product.left->dim(-1);
        attention_.hides_values = product.hides_right;
        attention_.width = node.result()->dim(-1);
        at_ = indices_of(attention_.heads, Attention::kFirstHeadAxis);
        at_.insert(at_.end(), {query(), Size::index(Attention::kColumn, attention_.width)});
    }

    void run() {
        const MatMul& product = *node_.as<MatMul>();
        const std::vector<Route> routes = routes_to(product.left, is_row_softmax);
        if (routes.empty() || !match_weights(routes.front())) {
            return;
        }
        const auto values =
            locate(operand_element(node_.result(), product.right, at_, key(), at_.back()), Attention::kKey, nullptr);
        if (!values) {
            return;
        }
        attention_.values = *values;
        attention_.score = with_queries_in_lanes(without_uniform_loads(attention_.score));
        if (is_vectorizable(attention_.score, Attention::kQuery)) {
            replace();
        }
    }

private:
    Size query() const { return Size::index(Attention::kQuery, attention_.query_count); }
    Size key() const { return Size::index(Attention::kKey, attention_.key_count); }

    bool match_weights(const Route& route) {
        const Expr weight = route.trace(operand_element(node_.result(), node_.as<MatMul>()->left, at_, query(), key()));
        const Expr element = only_load_from(weight, route.origin);
        if (!element || !route.serves_only(node_) || route.origin->dim(-1) != attention_.key_count) {
            return false;
        }
        // The softmax must run over exactly the keys.
        const Shape at = static_indices(element).value();
        const auto uses_key = [](const Size& index) { return index.uses_index(Attention::kKey); };
        attention_.drops = drop_condition(with_part_replaced(weight, element, product_value()));
        if (!attention_.drops || at.back() != key() || std::any_of(at.begin(), at.end() - 1, uses_key)) {
            return false;
        }
        Value* scores = route.origin->made_by<Normalize>()->input;
        return std::ranges::any_of(routes_to(scores, is_plain_product), [&](const Route& from_product) {
            return from_product.serves_only(*route.origin->producer()) &&
                   match_scores(from_product.trace(load(scores, at)), from_product.origin);
        });
    }

    bool match_scores(const Expr& score, const Value* products) {
        const Expr element = only_load_from(score, products);
        if (!element) {
            return false;
        }
        const MatMul& product = *products->made_by<MatMul>();
        const Shape at = static_indices(element).value();
        attention_.depth = product.left->dim(-1);
        attention_.score = with_part_replaced(score, element, product_value());
        attention_.scale = 1;
        take_scale_from_score();
        const Size step = Size::index(Attention::kColumn, attention_.depth);
        const auto queries = locate(operand_element(products, product.left, at, at[at.size() - 2], step),
                                    Attention::kQuery, &attention_.scale);
        const auto keys =
            locate(operand_element(products, product.right, at, step, at.back()), Attention::kKey, &attention_.scale);
        if (!queries || !keys) {
            return false;
        }
        attention_.queries = *queries;
        attention_.keys = *keys;
        return true;
    }

    /// Scaling the queries is less work than scaling the scores.
    void take_scale_from_score() {
        Exprs users;
        for_each_part(attention_.score, [&](const Expr& part) {
            if (std::ranges::count(part->arguments, product_value()) != 0) {
                users.push_back(part);
            }
        });
        const std::optional<Scaled> scaled = users.size() == 1 ? as_scaled(users[0]) : std::nullopt;
        if (scaled && is_moderate(scaled->factor)) {
            attention_.scale = scaled->factor;
            attention_.score = with_part_replaced(attention_.score, users[0], product_value());
        }
    }

    /// Masks have the keys innermost, and the kernel wants the queries there. Such a one is computed beforehand in that
    /// order. Layers that share a mask share the copy too.
    Expr with_queries_in_lanes(const Expr& score) {
        Exprs masks;
        for_each_part(score, [&](const Expr& part) {
            if (has_accumulator(part)) {
                std::ranges::copy_if(part->arguments, std::back_inserter(masks), [](const Expr& argument) {
                    return !has_accumulator(argument) && !suits_lanes(argument);
                });
            }
        });
        Expr result = score;
        for (const Expr& listed : masks) {
            if (const Expr mask = listed; !suits_lanes(mask)) {
                // A later mask may be a test of this one, and then needs no copy of its own.
                const Expr copy = turned(mask);
                result = with_part_replaced(result, mask, copy);
                std::ranges::transform(masks, masks.begin(),
                                       [&](const Expr& other) { return with_part_replaced(other, mask, copy); });
            }
        }
        return result;
    }

    Expr turned(const Expr& mask) {
        Shape shape;
        Shape at;
        Shape renamed(Attention::kFirstHeadAxis + attention_.heads.size(), 0);
        const auto add_axis = [&](i64 index, const Size& extent) {
            if (const Size needed = needed_extent(mask, index, extent); needed != 1) {
                renamed[index] = Size::index(length(shape), needed);
                at.push_back(Size::index(index, needed));
                shape.push_back(needed);
            }
        };
        for (i64 axis = 0; axis < length(attention_.heads); ++axis) {
            add_axis(Attention::kFirstHeadAxis + axis, attention_.heads[axis]);
        }
        add_axis(Attention::kKey, attention_.key_count);
        add_axis(Attention::kQuery, attention_.query_count);
        return load(builder_.map(shape, substitute_indices(mask, renamed)), at);
    }

    /// The transposition that merges the heads again, if that is all that uses the result.
    Node* merging_transposition() const {
        Node* user = node_.result()->only_user();
        while (user != nullptr && user->as<Reshape>() != nullptr) {
            user = user->result()->only_user();
        }
        return user != nullptr && user->as<Map>() != nullptr && as_transposition(user->result()) ? user : nullptr;
    }

    void replace() {
        Node* target = &node_;
        const Size position = linearize(at_, node_.result()->shape());
        attention_.output = as_matrices(nullptr, position, Attention::kQuery).value();
        if (Node* merging = merging_transposition()) {
            const Transposition moved = as_transposition(merging->result()).value();
            const Shape at =
                permuted(reshaped_indices(at_, node_.result()->shape(), moved.source->shape()), moved.order);
            const auto merged = as_matrices(nullptr, linearize(at, merging->result()->shape()), Attention::kQuery);
            if (merged && merged->column_stride == 1) {
                attention_.output = *merged;
                target = merging;
            }
        }
        Builder builder(graph_, *target);
        builder.set_name(node_.name);
        replace_node(graph_, *target, builder.add(attention_, target->result()->type()));
    }

    Graph& graph_;
    Node& node_;  // the product of weights and values
    Builder builder_;
    Attention attention_;
    Shape at_;  // an element of its result
};

}  // namespace

void recognize_attention(Graph& graph) {
    for (Node* node : graph.nodes()) {
        if (!node->is_erased() && node->as<MatMul>() != nullptr && is_plain_product(node->result())) {
            Recognizer(graph, *node).run();
        }
    }
}

}  // namespace ingot
