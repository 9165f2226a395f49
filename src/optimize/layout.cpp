// Importers wrap each convolution in transposes to and from channels-last. Here a node that reads a transposed tensor
// axis by axis computes in that tensor's order instead, and transposes its own result. The transposes thus travel down
// the graph until two meet and cancel.
#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ir/graph/builder.h"
#include "ir/graph/views.h"
#include "ir/operations/linear.h"
#include "ir/operations/normalization.h"
#include "optimize/grouped_images.h"
#include "optimize/passes.h"

namespace ingot {
namespace {

Expr without_transposes(const Expr& expr) {
    return transform(expr, [](const Expr& part) {
        const auto moved = part.kind() == Expr::Kind::kLoad ? as_transposition(part->source) : std::nullopt;
        return moved ? load(moved->source, permuted(part->arguments, inverse_order(moved->order))) : part;
    });
}

/// Whether the source's innermost axis in memory is indexed by the result's axis of the same number, or not at all.
bool keeps_inner_axis(const Expr& element, const Transposition& moved) {
    const i64 rank = element->source->rank();
    const i64 inner = inverse_order(moved.order)[innermost_axis(moved.source->shape())];
    for (i64 axis = 0; axis < rank; ++axis) {
        if (axis != inner && (uses_index(element.argument(inner), axis) || uses_index(element.argument(axis), inner))) {
            return false;
        }
    }
    return true;
}

/// The transposition of the largest operand, if the node can follow it. Among equals a transposed operand wins.
std::optional<Transposition> order_to_follow(const Expr& body, i64 rank) {
    std::optional<Transposition> chosen;
    double largest = 0;
    for (const Expr& element : loads_in(body)) {
        std::optional<Transposition> moved =
            element->source->rank() == rank ? as_transposition(element->source) : std::nullopt;
        moved = moved && keeps_inner_axis(element, *moved) ? moved : std::nullopt;
        const double count = estimate(element->source->count()) * (moved ? 4 : 1);
        if (count > largest) {
            largest = count;
            chosen = moved;
        }
    }
    return chosen;
}

/// What `value` has the memory of, if its transposes cancel across reshapes, as when image patches become tokens.
Value* restored_order(Value* value) {
    const View view = view_of(value);
    const bool same = view.base != value && view.offset == 0 && view.base->count() == value->count() &&
                      view.strides == compact_view(value).strides;
    return same ? view.base : nullptr;
}

/// Whether `value` goes to a normalization of its last axis and also further. Were the transposition put off there, the
/// residual stream of a transformer would carry it through every layer.
bool is_read_in_rows(const Value* value) {
    return value->users().size() > 1 && std::ranges::any_of(value->users(), [&](const Node* user) {
               const auto* normalization = user->as<Normalize>();
               return normalization != nullptr && normalization->axes == std::vector{value->rank() - 1};
           });
}

/// The nodes that some convolution depends on. After any other, a transposition can no longer cancel.
std::unordered_set<const Node*> feeders_of_convolutions(const std::vector<Node*>& nodes) {
    std::unordered_set<const Node*> feeders;
    for (const Node* node : std::views::reverse(nodes)) {
        if (node->as<Conv>() != nullptr || feeders.contains(node)) {
            std::ranges::transform(node->operands(), std::inserter(feeders, feeders.end()), &Value::producer);
        }
    }
    return feeders;
}

Value* reorder_loop(Builder& builder, const Node& node, const Expr& body, bool may_cancel) {
    const Shape& shape = node.result()->shape();
    if (as_transposition(node.result())) {
        if (Value* original = restored_order(node.result())) {
            return original;
        }
        const Expr direct = without_transposes(body);
        return direct == body ? nullptr : builder.map(shape, direct);
    }
    if (Value* result = node.as<Map>() != nullptr ? map_before_grouping(builder, shape, body) : nullptr) {
        return to_channels_first(builder, result);
    }
    const std::optional<Transposition> moved = order_to_follow(body, length(shape));
    if (!moved || is_read_in_rows(node.result())) {
        return nullptr;
    }
    // Where the node enlarges its operand, the transposition is cheaper here than after it.
    if (!may_cancel && estimate(product(shape)) >= 2 * estimate(moved->source->count()) &&
        is_vectorizable(body, innermost_axis(shape))) {
        return nullptr;
    }
    const Type type{.dtype = node.result()->dtype(), .shape = permuted(shape, inverse_order(moved->order))};
    const auto reordered = [&](const Expr& expr) {
        return substitute_indices(without_transposes(expr), permuted(indices_of(type.shape), moved->order));
    };
    Value* result = nullptr;
    if (const auto* reduce = node.as<Reduce>()) {
        Reduce copy = *reduce;
        transform_expressions(copy, reordered);
        result = builder.add(copy, type);
    } else {
        result = builder.map(type.shape, reordered(body));
    }
    return builder.transpose(result, moved->order);
}

/// Whether the channels fill the lanes, and each is read so often that putting them last pays.
bool reuses_many_channels(const Conv& conv) {
    constexpr double kManyChannels = 16;
    constexpr double kFewReads = 9;
    const double channels = estimate(conv.weights->dim(1));
    return channels >= kManyChannels && estimate(conv.weights->count()) > kFewReads * channels;
}

/// A few filters over long rows that lie in planes, as in a blur or a change of colours. With the channels last they
/// would leave most lanes empty.
bool filters_planes(const Conv& conv, const Value& result) {
    constexpr double kLongestReach = 1025;
    const double most_filters = conv.groups > 1 && conv.weights->dim(1) == 1 ? 12 : 4;
    const std::optional<Transposition> moved = as_transposition(conv.input);
    const double reach =
        ((estimate(conv.weights->dim(-1)) - 1) * static_cast<double>(conv.window.dilations.back())) + 1;
    const bool lies_in_planes =
        conv.input->dim(-1) == 1 || (moved && moved->order[result.rank() - 2] == result.rank() - 1);
    return lies_in_planes && !conv.transposed && conv.finish == accumulator(DType::kF32) &&
           conv.input->dtype() == DType::kF32 && estimate(result.dim(-1)) <= most_filters &&
           conv.window.strides.back() <= 2 && reach <= kLongestReach &&
           estimate(result.dim(-2)) >= std::max(4 * reach, 32.0) && !reuses_many_channels(conv);
}

Value* convolve_planes(Builder& builder, const Node& node) {
    Value* decomposed = node.operation().decompose(builder, node).front();
    if (decomposed->made_by<Reduce>() == nullptr) {
        return decomposed;
    }
    const Reduce& sums = *decomposed->made_by<Reduce>();
    Shape planes = node.result()->shape();
    std::rotate(planes.begin() + 1, planes.end() - 1, planes.end());
    return to_channels_last(builder, builder.reduce(Reduction::kSum, planes, sums.extents, [&](Shape at, const Shape&) {
        std::rotate(at.begin() + 1, at.begin() + 2, at.end());
        return substitute_indices(without_transposes(sums.body), at);
    }));
}

Value* reorder_concat(Builder& builder, const Concat& concat) {
    std::optional<Transposition> moved;
    double balance = 0;
    for (const Value* part : concat.parts) {
        const std::optional<Transposition> own = as_transposition(part);
        moved = moved ? moved : own;
        balance += estimate(part->count()) * (own && own->order == moved->order ? 1 : -1);
    }
    // Joining along the innermost axis in memory is worth it only for images, whose users want channels last.
    if (!moved || balance < 0 || length(moved->order) < 3 || moved->order[1] != length(moved->order) - 1) {
        return nullptr;
    }
    const std::vector<i64> back = inverse_order(moved->order);
    const Values parts = mapped(concat.parts, [&](Value* part) {
        return builder.map(permuted(part->shape(), back),
                           [&](const Shape& at) { return without_transposes(load(part, permuted(at, moved->order))); });
    });
    return builder.transpose(builder.concat(parts, moved->order[concat.axis]), moved->order);
}

Value* reorder_normalization(Builder& builder, const Normalize& operation) {
    const std::optional<Transposition> moved = as_transposition(operation.input);
    if (!moved) {
        const std::optional<GroupedImage> image = as_grouped_image(operation.input);
        return image && operation.kind == Normalization::kStandardScore && operation.axes == std::vector<i64>{2}
                   ? to_channels_first(builder, group_scores(builder, *image, operation.epsilon))
                   : nullptr;
    }
    const std::vector<i64> axes = permuted(moved->order, operation.axes);
    // A transposition that brings the groups into rows is worth making.
    if (operation.axes == std::vector{operation.input->rank() - 1} &&
        axes[0] != innermost_axis(moved->source->shape())) {
        return nullptr;
    }
    return builder.transpose(normalize(builder, operation.kind, moved->source, axes, operation.epsilon), moved->order);
}

/// Splits the axes of the source instead, as when tokens become an image again.
Value* reorder_split(Builder& builder, Value* result, const Reshape& reshape) {
    const std::optional<Transposition> moved = as_transposition(reshape.source);
    if (!moved || result->rank() <= reshape.source->rank()) {
        return nullptr;
    }
    std::vector<i64> origins;  // for each axis of the result, the source's axis that it is a part of
    for (i64 axis = 0; axis < reshape.source->rank(); ++axis) {
        Size part = 1;
        do {
            if (length(origins) == result->rank()) {
                return nullptr;
            }
            part *= result->dim(length(origins));
            origins.push_back(moved->order[axis]);
        } while (part != reshape.source->dim(axis));
    }
    if (length(origins) != result->rank()) {
        return nullptr;
    }
    std::vector<i64> back = axes_from(0, result->rank());
    std::ranges::stable_sort(back, {}, [&](i64 axis) { return origins[axis]; });
    return builder.transpose(builder.reshape(moved->source, permuted(result->shape(), back)), inverse_order(back));
}

}  // namespace

void propagate_layout(Graph& graph) {
    const std::unordered_set<const Node*> feeders = feeders_of_convolutions(graph.nodes());
    for (Node* node : graph.nodes()) {
        if (node->is_erased()) {
            continue;
        }
        Builder builder(graph, *node);
        Value* replacement = nullptr;
        if (const auto* map = node->as<Map>()) {
            replacement = reorder_loop(builder, *node, map->body, feeders.contains(node));
        } else if (const auto* reduce = node->as<Reduce>()) {
            replacement = reorder_loop(builder, *node, reduce->body, feeders.contains(node));
        } else if (const auto* conv = node->as<Conv>(); conv != nullptr && filters_planes(*conv, *node->result())) {
            replacement = convolve_planes(builder, *node);
        } else if (const auto* concat = node->as<Concat>()) {
            replacement = reorder_concat(builder, *concat);
        } else if (const auto* normalization = node->as<Normalize>()) {
            replacement = reorder_normalization(builder, *normalization);
        } else if (const auto* reshape = node->as<Reshape>()) {
            Value* original = without_reshapes(reshape->source);
            replacement = original->shape() == node->result()->shape()
                              ? original
                              : reorder_split(builder, node->result(), *reshape);
        }
        if (replacement != nullptr) {
            replace_node(graph, *node, builder.reshape(replacement, node->result()->shape()));
        }
    }
}

}  // namespace ingot
