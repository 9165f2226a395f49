#include "optimize/edits.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/operations/control_flow.h"
#include "optimize/passes.h"

namespace ingot {
namespace {

using ValueSet = std::unordered_set<const Value*>;

/// Its operand, through which no pass can see.
struct Fence final : Operation {
    Value* source;

    explicit Fence(Value* operand) : source(operand) {}
    INGOT_OPERATION("fence", source)
};

i64 position_in(const Values& values, const Value* value) { return std::ranges::find(values, value) - values.begin(); }

/// For each value of a graph and of its branches, the parameters of that graph from which edits can lead to it.
class Lineage {
public:
    explicit Lineage(const Graph& graph) { add(graph); }

    const Values& origins_of(Value* value) { return origins_[without_reshapes(value)]; }

    /// The operands of which `result` is an edited form.
    Values sources_of(const Value* result) {
        const Node& node = *result->producer();
        const i64 position = position_in(node.results(), result);
        Values sources;
        if (const auto* scatter = node.as<Scatter>()) {
            sources = {scatter->base};
        } else if (const auto* loop = node.as<Loop>()) {
            sources = {loop->initial[position]};
        } else if (const auto* branch = node.as<If>()) {
            for (const Graph* body : node.bodies()) {
                for (const Value* parameter : origins_of(body->results()[position])) {
                    find_or_add(sources, branch->arguments[position_in(body->parameters(), parameter)]);
                }
            }
        } else if (joins_end_to_end(node)) {
            sources = {node.as<Concat>()->parts[0]};
        } else if (const std::optional<Stretch> read = stretch_read_by(node); read && read->start == 0) {
            sources = {read->source};
        }
        return mapped(sources, without_reshapes);
    }

private:
    void add(const Graph& graph) {
        for (Value* parameter : graph.parameters()) {
            origins_[parameter] = {parameter};
        }
        for (const Node* node : graph.nodes()) {
            if (const auto* branch = node->as<If>()) {
                add(*branch->then_body);
                add(*branch->else_body);
            }
            for (const Value* result : node->results()) {
                for (Value* source : sources_of(result)) {
                    for (Value* origin : origins_of(source)) {
                        find_or_add(origins_[result], origin);
                    }
                }
            }
        }
    }

    std::unordered_map<const Value*, Values> origins_;
};

bool reads_any(const Node& node, const ValueSet& values) {
    return std::ranges::any_of(node.operands(), [&](const Value* operand) { return values.contains(operand); });
}

bool uses_any(const Node& node, const std::unordered_set<i64>& symbols) {
    bool used = false;
    const auto look_at = [&](const Size& size) {
        for_each_symbol(size, [&](const Atom& symbol) { used = used || symbols.contains(symbol.id); });
    };
    for_each_size(node, look_at);
    for (const Graph* body : node.bodies()) {
        for (const Value* result : body->results()) {
            std::ranges::for_each(result->shape(), look_at);
        }
        used = used || std::ranges::any_of(body->nodes(), [&](const Node* inner) { return uses_any(*inner, symbols); });
    }
    return used;
}

/// The order of one body's nodes, and its fences.
class Arrangement {
public:
    explicit Arrangement(Graph& body) : body_(body), order_(body.nodes()) {}

    void add(const Edit& edit) {
        const std::unordered_set<const Node*> readers = readers_of(edit.source);
        const auto start = std::ranges::find(order_, edit.node);
        auto end = order_.end();
        while (end != start + 1 && !readers.contains(end[-1])) {
            --end;
        }
        const std::unordered_set<const Node*> waiting = waiting_for_first({start, end});
        std::stable_partition(start, end, [&](const Node* node) { return !waiting.contains(node); });
    }

    /// Once the order is settled.
    void fence(const Edit& edit) {
        ValueSet from_source{edit.source};
        const auto position = std::ranges::find(order_, edit.node);
        for (const Node* node : std::span(order_.begin(), position)) {
            if (reads_any(*node, from_source)) {
                from_source.insert(node->results().begin(), node->results().end());
            }
        }
        for (const Node* node : std::span(position + 1, order_.end())) {
            for (Value* operand : node->operands()) {
                if (from_source.contains(operand) && without_reshapes(operand) != edit.source) {
                    fenced_.insert(operand);
                }
            }
        }
        if (edit.node->as<Map>() != nullptr) {
            fenced_.insert(edit.node->result());
        }
    }

    void apply() {
        if (fenced_.empty() && order_ == body_.nodes()) {
            return;
        }
        for (Node* node : order_) {
            const Node& moved = move_node(*node, body_, nullptr, std::identity());
            for (i64 position = 0; position < length(moved.results()); ++position) {
                Value* old = node->results()[position];
                Value* own = moved.results()[position];
                body_.replace_uses(old, fenced_.contains(old) ? Builder(body_).add(Fence(own), own->type()) : own);
            }
        }
    }

private:
    /// With the readers of its views.
    static std::unordered_set<const Node*> readers_of(const Value* value) {
        std::unordered_set<const Node*> readers;
        for (std::vector<const Value*> pending{value}; !pending.empty();) {
            const Value* next = pending.back();
            pending.pop_back();
            for (const Node* user : next->users()) {
                const auto* map = user->as<Map>();
                const bool is_view = user->as<Reshape>() || (map != nullptr && map->body.kind() == Expr::Kind::kLoad);
                if (readers.insert(user).second && is_view) {
                    pending.push_back(user->result());
                }
            }
        }
        return readers;
    }

    /// The first of `nodes`, and those that must follow it. Anything may rely on an earlier check.
    static std::unordered_set<const Node*> waiting_for_first(std::span<Node* const> nodes) {
        std::unordered_set<const Node*> waiting;
        ValueSet values;
        std::unordered_set<i64> symbols;
        bool all_wait = false;
        for (const Node* node : nodes) {
            if (waiting.empty() || all_wait || reads_any(*node, values) ||
                (!symbols.empty() && uses_any(*node, symbols))) {
                waiting.insert(node);
                values.insert(node->results().begin(), node->results().end());
                std::ranges::for_each(node->binds, [&](const Size& symbol) { symbols.insert(symbol.as_atom()->id); });
                all_wait = all_wait || node->operation().has_effect();
            }
        }
        return waiting;
    }

    Graph& body_;
    std::vector<Node*> order_;
    ValueSet fenced_;
};

void arrange_bodies(const Node& node, const Values& given) {
    for (Graph* body : node.bodies()) {
        const std::vector<Edit> edits = edits_in(*body, carried_into(node, *body, given));
        Arrangement arrangement(*body);
        for (const Edit& edit : edits) {
            arrangement.add(edit);
        }
        std::unordered_map<const Node*, Values> passed_on;
        for (const Edit& edit : edits) {
            arrangement.fence(edit);
            passed_on[edit.node].push_back(edit.source);
        }
        for (const Node* inner : body->nodes()) {
            if (inner->as<If>() != nullptr) {
                arrange_bodies(*inner, passed_on[inner]);
            }
        }
        arrangement.apply();
    }
}

}  // namespace

std::vector<Edit> edits_in(const Graph& body, const Values& carried) {
    if (carried.empty()) {
        return {};
    }
    Lineage lineage(body);
    ValueSet wanted;
    for (Value* result : body.results()) {
        wanted.insert(without_reshapes(result));
    }
    std::vector<Edit> edits;
    const std::vector<Node*> nodes = body.nodes();
    for (Node* node : std::views::reverse(nodes)) {
        for (const Value* result : node->results()) {
            for (Value* source : wanted.contains(result) ? lineage.sources_of(result) : Values()) {
                const Values& origins = lineage.origins_of(source);
                if (std::ranges::find_first_of(origins, carried) != origins.end()) {
                    edits.push_back({node, source});
                    wanted.insert(source);
                }
            }
        }
    }
    std::ranges::reverse(edits);
    return edits;
}

Values carried_into(const Node& node, const Graph& body, const Values& given) {
    if (const auto* loop = node.as<Loop>()) {
        return {body.parameters().begin(), body.parameters().begin() + length(loop->initial)};
    }
    Values carried;
    for (i64 position = 0; position < length(body.parameters()); ++position) {
        if (std::ranges::count(given, without_reshapes(arguments_of(node)[position])) != 0) {
            carried.push_back(body.parameters()[position]);
        }
    }
    return carried;
}

bool joins_end_to_end(const Node& node) {
    const auto* concat = node.as<Concat>();
    return concat != nullptr && product(std::span(node.result()->shape()).first(concat->axis)) == 1;
}

std::optional<Stretch> stretch_read_by(const Node& node) {
    const auto* map = node.as<Map>();
    if (map == nullptr || map->body.kind() != Expr::Kind::kLoad || !static_indices(map->body)) {
        return std::nullopt;
    }
    const Shape& shape = node.result()->shape();
    const Size start = address_of(map->body).offset - linearize(indices_of(shape), shape);
    return start.has_index() ? std::nullopt : std::optional(Stretch{without_reshapes(map->body->source), start});
}

void read_before_editing(Graph& graph) {
    for (const Node* node : graph.nodes()) {
        if (node->as<Loop>() != nullptr) {
            arrange_bodies(*node, {});
        }
    }
}

void remove_fences(Graph& graph) {
    rewrite_each<Fence>(graph, [](Builder&, const Fence& fence, const Node&) { return fence.source; });
}

}  // namespace ingot
