#include "plan/memory_plan.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "contract/panels.h"
#include "ir/operations/basic.h"
#include "ir/operations/control_flow.h"

namespace ingot {
namespace {

constexpr i64 kLargestArenaValue = i64{1} << 40;

/// Hands out offsets, and takes them back to use again.
class Arena {
public:
    explicit Arena(i64 margin) : margin_(margin) {}

    i64 acquire(i64 bytes) {
        bytes += 2 * margin_;
        auto best = gaps_.end();
        for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
            best = gap->second >= bytes && (best == gaps_.end() || gap->second < best->second) ? gap : best;
        }
        if (best == gaps_.end() && !gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == end_) {
            best = std::prev(gaps_.end());
        }
        const auto [offset, room] = best != gaps_.end() ? std::pair<i64, i64>(*best) : std::pair(end_, i64{0});
        gaps_.erase(offset);
        if (room > bytes) {
            gaps_[offset + bytes] = room - bytes;
        }
        end_ = std::max(end_, offset + bytes);
        return offset + margin_;
    }

    void release(i64 offset, i64 bytes) {
        offset -= margin_;
        bytes += 2 * margin_;
        if (const auto after = gaps_.find(offset + bytes); after != gaps_.end()) {
            bytes += after->second;
            gaps_.erase(after);
        }
        const auto added = gaps_.emplace(offset, bytes).first;
        if (added != gaps_.begin() && std::prev(added)->first + std::prev(added)->second == offset) {
            std::prev(added)->second += bytes;
            gaps_.erase(added);
        }
    }

    i64 size() const { return end_; }

private:
    i64 margin_;
    std::map<i64, i64> gaps_;  // offset to length
    i64 end_ = 0;
};

/// What the planners of a model's graph and of its bodies share.
struct Memory {
    const Graph& main_graph;
    const Placement& placement;
    bool makes_aliases;
    Arena host;
    Arena device{0};

    Arena& arena_of(Value* value) { return placement.on_device(value) ? device : host; }
};

std::optional<i64> arena_bytes_of(const Value& value) {
    const std::optional<i64> count = constants_of(value.shape()) ? value.count().constant() : std::nullopt;
    if (!count || *count > kLargestArenaValue) {
        return std::nullopt;
    }
    return round_up(std::max<i64>(*count, 1) * byte_width(value.dtype()), kCacheLine).value();
}

bool joins_end_to_end(const Node& node) {
    const auto* concat = node.as<Concat>();
    return concat != nullptr && product(std::span(node.result()->shape()).first(concat->axis)) == 1;
}

class Lifetimes {
public:
    Lifetimes(MemoryPlan& plan, const Graph& graph, i64 owned_parameters, Memory& memory)
        : plan_(plan),
          graph_(graph),
          memory_(memory),
          owned_(graph.parameters().begin(), graph.parameters().begin() + owned_parameters) {
        for (Value* result : graph.results()) {
            last_use_[without_reshapes(result)] = nullptr;
        }
        const std::vector<Node*> nodes = graph.nodes();
        for (const Node* node : memory.makes_aliases ? nodes : std::vector<Node*>()) {
            alias_parts(*node);
        }
        for (const Node* node : std::views::reverse(nodes)) {
            for (const Values* values : {&node->operands(), &node->results()}) {
                std::ranges::for_each(*values, [&](Value* value) { last_use_.try_emplace(owner_of(value), node); });
            }
        }
    }

    void run() {
        for (Value* parameter : graph_.parameters()) {
            if (owned_.contains(parameter) && !last_use_.contains(parameter)) {
                plan_.released_at_start[&graph_].push_back(parameter);
            }
        }
        for (const Node* node : graph_.nodes()) {
            const auto* loop = node->as<Loop>();
            for (const Graph* body : node->bodies()) {
                Lifetimes(plan_, *body, loop != nullptr ? length(loop->initial) : 0, memory_).run();
            }
            if (node->as<Constant>() == nullptr && node->as<Reshape>() == nullptr) {
                place_results(*node);
            }
            release_dead(*node);
        }
    }

private:
    Value* owner_of(Value* value) const {
        const auto alias = plan_.aliases.find(value = without_reshapes(value));
        return alias != plan_.aliases.end() ? owner_of(alias->second.whole) : value;
    }

    /// Whether the value will lie in the host's arena. Only the graph's results have a last use so far.
    bool can_share(Value* value) const {
        return value->producer() != nullptr && value->producer()->bodies().empty() && constant_of(value) == nullptr &&
               arena_bytes_of(*value) && value->count() != 0 && !last_use_.contains(value) &&
               !memory_.placement.on_device(value);
    }

    void alias_parts(const Node& node) {
        if (!joins_end_to_end(node) || !can_share(node.result())) {
            return;
        }
        const Values& parts = node.as<Concat>()->parts;
        i64 offset = 0;
        for (Value* part : parts) {
            Value* root = without_reshapes(part);
            if (!part->count().is_constant()) {
                return;
            }
            if (can_share(root) && offset % kCacheLine == 0 && std::ranges::count(parts, root, without_reshapes) == 1) {
                plan_.aliases.try_emplace(root, node.result(), offset);
            }
            offset += part->count().value() * byte_width(part->dtype());
        }
    }

    /// Whether a loop grows a carried value at its end, so that the rest can stay where it is.
    bool appends(const Node& node) const {
        const auto* concat = node.as<Concat>();
        if (!joins_end_to_end(node) || owner_of(node.result()) != node.result() || owned_.contains(node.result())) {
            return false;
        }
        const Value* first = without_reshapes(concat->parts[0]);
        return first->producer() == nullptr && owned_.contains(first) && last_use_.at(first) == &node &&
               std::ranges::count(concat->parts, first, without_reshapes) == 1;
    }

    void place_results(const Node& node) {
        if (appends(node)) {
            plan_.appends.insert(&node);
            owned_.erase(without_reshapes(node.as<Concat>()->parts[0]));
        }
        for (Value* own : node.results()) {
            Value* result = owner_of(own);
            if (!owned_.insert(result).second || !node.bodies().empty() || plan_.appends.contains(&node)) {
                continue;
            }
            plan_.acquired_before[&node].push_back(result);
            const bool returned = last_use_.at(result) == nullptr;
            const std::optional<i64> bytes = arena_bytes_of(*result);
            const bool copied_out = &graph_ == &memory_.main_graph && memory_.placement.on_device(result);
            if (bytes && (!returned || copied_out)) {
                plan_.arena_offsets[result] = memory_.arena_of(result).acquire(*bytes);
            }
        }
    }

    void release_dead(const Node& node) {
        for (const Values* values : {&node.operands(), &node.results()}) {
            for (Value* value : *values) {
                Value* root = owner_of(value);
                if (!owned_.contains(root) || last_use_.at(root) != &node) {
                    continue;
                }
                owned_.erase(root);
                if (const auto placed = plan_.arena_offsets.find(root); placed != plan_.arena_offsets.end()) {
                    memory_.arena_of(root).release(placed->second, arena_bytes_of(*root).value());
                }
                plan_.released_after[&node].push_back(root);
            }
        }
    }

    MemoryPlan& plan_;
    const Graph& graph_;
    Memory& memory_;
    std::unordered_set<const Value*> owned_;
    std::unordered_map<const Value*, const Node*> last_use_;  // null for what the graph returns
};

}  // namespace

MemoryPlan plan_memory(const Graph& graph, i64 margin, const Placement& placement) {
    const auto plan_with = [&](bool aliases) {
        MemoryPlan plan;
        Memory memory{.main_graph = graph, .placement = placement, .makes_aliases = aliases, .host = Arena(margin)};
        Lifetimes(plan, graph, 0, memory).run();
        plan.arena_bytes = memory.host.size();
        plan.device_arena_bytes = memory.device.size();
        return plan;
    };
    // A concatenation lives from its first alias on, which can cost more memory than the copies did.
    MemoryPlan aliased = plan_with(margin == 0);
    if (aliased.aliases.empty()) {
        return aliased;
    }
    MemoryPlan plain = plan_with(false);
    return aliased.arena_bytes <= plain.arena_bytes ? aliased : plain;
}

}  // namespace ingot
