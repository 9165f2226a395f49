// Fusion is substitution: a load from a map's result becomes that map's body, at the load's indices.
#include <algorithm>
#include <ranges>

#include "ir/graph/builder.h"
#include "ir/graph/views.h"
#include "ir/operations/quantized.h"
#include "optimize/passes.h"

namespace ingot {
namespace {

constexpr i64 kLargestFusedCost = 64;
constexpr double kSmallCount = 4096;  // below this a launch costs more than slow code does

/// A node's expression, and the space that its indices range over.
struct LoopNest {
    Expr body;
    Shape shape;
    Shape reduced;

    Size points() const { return product(shape) * product(reduced); }

    bool runs_in_lanes(const Expr& expr) const {
        return is_vectorizable(expr, innermost_axis(shape)) ||
               (!reduced.empty() && is_vectorizable(expr, length(shape) + innermost_axis(reduced)));
    }
};

std::optional<LoopNest> loop_nest_of(const Node& node) {
    if (const auto* map = node.as<Map>()) {
        return LoopNest{.body = map->body, .shape = node.result()->shape()};
    }
    if (const auto* reduce = node.as<Reduce>()) {
        return LoopNest{.body = reduce->body, .shape = node.result()->shape(), .reduced = reduce->extents};
    }
    return std::nullopt;
}

/// Whether `element` is the only way in which anything reads the memory of its source.
bool is_only_read(const Expr& element, const Node& reader, const Exprs& all_loads) {
    const Value* value = element->source;
    const auto same_source = [&](const Expr& other) { return other->source == value; };
    bool alone = value->only_user() == &reader && std::ranges::count_if(all_loads, same_source) == 1;
    while (const auto* reshape = value->made_by<Reshape>()) {
        value = reshape->source;
        alone = alone && value->only_user() != nullptr;
    }
    return alone;
}

bool reads_in_place(const Expr& element, const Shape& shape) {
    return static_indices(element) && element->source->count() == product(shape) &&
           address_of(element).offset == linearize(indices_of(shape), shape);
}

bool is_view(const Expr& body) {
    return body.kind() == Expr::Kind::kConstant || (body.kind() == Expr::Kind::kLoad && static_indices(body));
}

/// The consumer's body with one load computed on the spot, or nothing if that would not pay.
Expr inline_load(const Node& node, const LoopNest& consumer, const Expr& element, const Exprs& all_loads,
                 bool in_place_only) {
    const Value* root = without_reshapes(element->source);
    if (root->made_by<Map>() == nullptr || !static_indices(element)) {
        return {};
    }
    const LoopNest producer = loop_nest_of(*root->producer()).value();
    const bool alone = is_only_read(element, node, all_loads);
    const bool small = estimate(consumer.points()) < kSmallCount;
    if (in_place_only) {
        const auto moves_data = [&](const Expr& read) {
            return read->source->count() == root->count() && !reads_in_place(read, producer.shape);
        };
        // A map that is fused with a transposed read could no longer become an epilogue. One that narrows to
        // bytes must get its chance to, or its operand would be stored at full width.
        if (!alone || is_byte(root->dtype()) || node.as<Map>() == nullptr || !reads_in_place(element, consumer.shape) ||
            std::ranges::any_of(loads_in(producer.body), moves_data)) {
            return {};
        }
    } else if (!is_view(producer.body) &&
               !(alone && (small || provably_at_most(consumer.points(), producer.points())))) {
        return {};
    }
    const Expr inlined = substitute_indices(producer.body, static_indices(through_reshapes(element)).value());
    const Expr fused = with_part_replaced(consumer.body, element, inlined);
    const auto would_lose_lanes = [&](const LoopNest& nest) {
        return nest.runs_in_lanes(nest.body) && !is_view(nest.body);
    };
    const bool slower =
        !small && !consumer.runs_in_lanes(fused) && (would_lose_lanes(producer) || would_lose_lanes(consumer));
    const i64 inner = innermost_axis(consumer.shape);
    // Rearranging the elements once is cheaper than gathering each of them again and again.
    const bool gathers_often = !small && estimate(consumer.points()) >= 2 * estimate(producer.points()) &&
                               is_vectorizable(consumer.body, inner) && uses_index(element, inner) &&
                               reads_neighbours(element, inner) && !reads_neighbours(inlined, inner);
    return slower || gathers_often || cost_of(fused) > kLargestFusedCost || is_tangled(fused) ? Expr() : fused;
}

bool inline_one_producer(Node& node, bool in_place_only) {
    const std::optional<LoopNest> nest = loop_nest_of(node);
    const Exprs loads = nest ? loads_in(nest->body) : Exprs();
    for (const Expr& element : loads) {
        const Expr fused = inline_load(node, *nest, element, loads, in_place_only);
        if (!fused) {
            continue;
        }
        if (const auto* reduce = node.as<Reduce>()) {
            auto copy = std::make_unique<Reduce>(*reduce);
            copy->body = fused;
            Graph::set_operation(node, std::move(copy));
        } else {
            Graph::set_operation(node, std::make_unique<Map>(fused));
        }
        return true;
    }
    return false;
}

// Consumers go first: once both arms of a diamond are inside its last node, their common operand has one user.
void inline_producers(Graph& graph, bool in_place_only) {
    const std::vector<Node*> nodes = graph.nodes();
    for (Node* node : std::views::reverse(nodes)) {
        for (i64 round = 0;
             round < kLargestFusedCost && !node->is_erased() && inline_one_producer(*node, in_place_only); ++round) {
        }
    }
}

/// The epilogue with which the producer of `element` would compute `map` as well, or nothing if it cannot.
Expr extended_epilogue(const Node& map, const Expr& element, const Exprs& all_loads) {
    const Value* root = without_reshapes(element->source);
    const Expr* epilogue = root->producer() != nullptr ? root->producer()->operation().epilogue() : nullptr;
    const Shape& shape = map.result()->shape();
    if (epilogue == nullptr || !is_only_read(element, map, all_loads) || !reads_in_place(element, shape)) {
        return {};
    }
    const Shape own = indices_of(root->shape());
    const Shape indices = shape == root->shape() ? own : delinearize(linearize(own, root->shape()), shape);
    const Expr marked = with_part_replaced(map.as<Map>()->body, element, accumulator(element.dtype()));
    const Expr fused = substitute_accumulator(substitute_indices(marked, indices), *epilogue);
    const bool any_type = root->made_by<Reduce>() != nullptr;
    const bool converts =
        any_type || has_part(*epilogue, [](const Expr& part) { return part == accumulator(DType::kI32); });
    const bool fits =
        (any_type && estimate(root->count()) < kSmallCount) ||
        (is_vectorizable(fused, std::max<i64>(root->rank() - 1, 0)) && (converts || fused.dtype() == root->dtype()));
    const bool is_borne = cost_of(fused) <= kLargestFusedCost && root->producer()->operation().bears_epilogue(fused);
    return fits && is_borne ? fused : Expr();
}

}  // namespace

void fuse_elementwise(Graph& graph) { inline_producers(graph, true); }

void fuse_maps(Graph& graph) { inline_producers(graph, false); }

void join_slices(Graph& graph) {
    rewrite_each<Concat>(graph, [](Builder& builder, const Concat& concat, const Node& node) -> Value* {
        const Shape& shape = node.result()->shape();
        const auto* first = concat.parts[0]->made_by<Map>();
        const auto is_slice = [&](const Value* part) {
            const auto* map = part->made_by<Map>();
            return map != nullptr && map->body.kind() == Expr::Kind::kLoad && static_indices(map->body) &&
                   map->body->source == first->body->source;
        };
        // Along the innermost axis, choosing an index would break up the vectors.
        if (concat.parts.size() != 2 || concat.axis >= innermost_axis(shape) ||
            !std::ranges::all_of(concat.parts, is_slice) || as_transposition(first->body->source)) {
            return nullptr;
        }
        return builder.map(shape, [&](const Shape& at) {
            const Size boundary = concat.parts[0]->dim(concat.axis);
            const Shape later = with_entry(at, concat.axis, at[concat.axis] - boundary);
            const Exprs& second = concat.parts[1]->made_by<Map>()->body->arguments;
            Shape indices;
            for (std::size_t axis = 0; axis < second.size(); ++axis) {
                indices.push_back(select(less(at[concat.axis], boundary),
                                         substitute_indices(first->body->arguments[axis].as_size().value(), at),
                                         substitute_indices(second[axis].as_size().value(), later)));
            }
            return load(first->body->source, indices);
        });
    });
}

void fuse_epilogues(Graph& graph) {
    for (Node* node : graph.nodes()) {
        const auto* map = node->is_erased() ? nullptr : node->as<Map>();
        Exprs loads = map != nullptr ? loads_in(map->body) : Exprs();
        // The latest producer is the one whose input is still in the cache.
        std::ranges::stable_sort(loads, std::greater(),
                                 [](const Expr& element) { return without_reshapes(element->source)->id(); });
        for (const Expr& element : loads) {
            const Expr epilogue = extended_epilogue(*node, element, loads);
            if (!epilogue) {
                continue;
            }
            // The producer moves down to the map, where the epilogue's other operands are ready.
            const Value* root = without_reshapes(element->source);
            std::unique_ptr<Operation> operation = Graph::take_operation(*root->producer());
            *operation->epilogue() = epilogue;
            Node& moved =
                graph.insert(node, std::move(operation), {{.dtype = epilogue.dtype(), .shape = root->shape()}});
            moved.name = root->producer()->name;
            replace_node(graph, *node, Builder(graph, *node).reshape(moved.result(), node->result()->shape()));
            break;
        }
    }
}

}  // namespace ingot
