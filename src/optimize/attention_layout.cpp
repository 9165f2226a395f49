// Prepares attention for a kernel that reads its operands through strides, with the queries in its lanes.
#include <algorithm>
#include <cmath>

#include "ir/graph/builder.h"
#include "ir/graph/views.h"
#include "ir/operations/attention.h"
#include "optimize/passes.h"
#include "optimize/tracing.h"

namespace ingot {
namespace {

/// Whether multiplying by `factor` at another point of the computation is as good.
bool is_moderate(double factor) { return std::abs(factor) > 0x1p-20 && std::abs(factor) < 0x1p20; }

/// Follows `element` back through views for as long as strides describe it. With `scale`, also through constant
/// factors, by which that is then multiplied.
Expr located(const Expr& given, Attention::Index row, double* scale) {
    Expr best = given;
    double factor = scale != nullptr ? *scale : 1;
    for (Expr element = given; element;) {
        if (const std::optional<Scaled> scaled = scale != nullptr ? as_scaled(element) : std::nullopt) {
            factor *= scaled->factor;
            element = scaled->rest;
            continue;
        }
        if (element.kind() != Expr::Kind::kLoad || !static_indices(element) || !is_moderate(factor)) {
            break;
        }
        if (as_matrices(address_of(element).offset, row)) {
            best = element;
            if (scale != nullptr) {
                *scale = factor;
            }
        }
        element = definition_of(element);
    }
    return best;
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

bool suits_lanes(const Expr& mask) {
    return !uses_index(mask, Attention::kQuery) ||
           (is_vectorizable(mask, Attention::kQuery) && reads_neighbours(mask, Attention::kQuery));
}

bool spans_the_scores(const Expr& part) {
    return uses_index(part, Attention::kQuery) && uses_index(part, Attention::kKey);
}

constexpr i64 kCostliestMask = 32;

/// `expr` with what maps and reshapes compute in place of each load that `is_wanted`. Empty if one has no such
/// definition, or the result would be costly to compute for each score.
Expr spelled_out(Expr expr, const std::function<bool(const Expr&)>& is_wanted) {
    constexpr int kMostSteps = 128;
    for (int step = 0; step < kMostSteps && cost_of(expr) <= kCostliestMask; ++step) {
        const Exprs loads = loads_in(expr);
        const auto found = std::ranges::find_if(loads, is_wanted);
        if (found == loads.end()) {
            const auto is_costly = [](const Expr& part) {
                return part.kind() == Expr::Kind::kFault || part.is(Function::kRemainder) ||
                       (part.kind() == Expr::Kind::kApply && part->function > Function::kSqrt);
            };
            return has_part(expr, is_costly) ? Expr() : expr;
        }
        const Expr definition = definition_of(*found);
        if (!definition) {
            break;
        }
        expr = with_part_replaced(expr, *found, definition);
    }
    return {};
}

/// A mask as a formula of the positions and of vectors along them, if it is a cheap one. It then needs no memory.
Expr as_formula(const Expr& mask) {
    const Expr formula = spelled_out(mask, spans_the_scores);
    return !formula ? formula : transform(formula, [](const Expr& part) {
        const Expr of_positions =
            part.kind() == Expr::Kind::kLoad ? spelled_out(part, [](const Expr&) { return true; }) : Expr();
        return of_positions ? of_positions : part;
    });
}

class InPlaceReader {
public:
    InPlaceReader(Graph& graph, Node& node)
        : graph_(graph), node_(node), builder_(graph, node), attention_(*node.as<Attention>()) {}

    void run() {
        take_scale_from_score();
        attention_.query = located(attention_.query, Attention::kQuery, &attention_.scale);
        attention_.key = located(attention_.key, Attention::kKey, &attention_.scale);
        attention_.value = located(attention_.value, Attention::kKey, nullptr);
        attention_.score = with_queries_in_lanes(without_uniform_loads(attention_.score));
        if (why_not_blockwise(attention_) != nullptr) {
            decompose_node(graph_, node_);  // in time for its products to be tuned
            return;
        }
        Node& target = merge_heads();
        Builder builder(graph_, target);
        builder.set_name(node_.name);
        replace_node(graph_, target, builder.add(attention_, target.result()->type()));
    }

private:
    /// Scaling the queries is less work than scaling the scores.
    void take_scale_from_score() {
        Exprs users;
        for_each_part(attention_.score, [&](const Expr& part) {
            if (std::ranges::count(part->arguments, accumulator(DType::kF32)) != 0) {
                users.push_back(part);
            }
        });
        const std::optional<Scaled> scaled = users.size() == 1 ? as_scaled(users[0]) : std::nullopt;
        if (scaled && is_moderate(scaled->factor)) {
            attention_.scale *= scaled->factor;
            attention_.score = with_part_replaced(attention_.score, users[0], accumulator(DType::kF32));
        }
    }

    /// Masks have the keys innermost, and the kernel wants the queries there. Unless it is a formula, such a one is
    /// computed beforehand in that order. Layers that share a mask share the copy too.
    Expr with_queries_in_lanes(const Expr& score) {
        Exprs masks;
        for_each_part(score, [&](const Expr& part) {
            if (has_part(part, Expr::Kind::kAccumulator)) {
                std::ranges::copy_if(part->arguments, std::back_inserter(masks), [](const Expr& argument) {
                    return !has_part(argument, Expr::Kind::kAccumulator) && !suits_lanes(argument);
                });
            }
        });
        Expr result = score;
        for (const Expr& listed : masks) {
            if (const Expr mask = listed; !suits_lanes(mask)) {
                // A later mask may be a test of this one, and then needs no copy of its own.
                const Expr formula = spans_the_scores(mask) ? as_formula(mask) : Expr();
                const Expr copy = formula ? formula : turned(mask);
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

    /// Returns the node whose result the attention gives then.
    Node& merge_heads() {
        Node* merging = merging_transposition();
        if (merging == nullptr) {
            return node_;
        }
        const Transposition moved = as_transposition(merging->result()).value();
        const Shape own = attention_.at(Attention::kQuery, Attention::kColumn, attention_.width);
        const Shape at = permuted(reshaped_indices(own, node_.result()->shape(), moved.source->shape()), moved.order);
        const Size position = linearize(at, merging->result()->shape());
        const auto merged = as_matrices(position, Attention::kQuery);
        if (!merged || merged->column_stride != 1) {
            return node_;
        }
        attention_.position = position;
        return *merging;
    }

    Graph& graph_;
    Node& node_;
    Builder builder_;
    Attention attention_;
};

}  // namespace

void read_attention_in_place(Graph& graph) {
    for (Node* node : graph.nodes()) {
        if (!node->is_erased() && node->as<Attention>() != nullptr) {
            InPlaceReader(graph, *node).run();
        }
    }
}

}  // namespace ingot
