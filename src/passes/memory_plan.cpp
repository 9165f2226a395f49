#include "passes/memory_plan.h"

#include <algorithm>
#include <map>

#include "ir/control_flow.h"
#include "ir/operations.h"

namespace ingot {
namespace {

constexpr i64 kAlignment = 64;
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
    Arena host;
    Arena device{0};

    Arena& arena_of(Value* value) { return placement.on_device(value) ? device : host; }
};

std::optional<i64> arena_bytes_of(const Value& value) {
    const std::optional<i64> count = constants_of(value.shape()) ? value.count().constant() : std::nullopt;
    if (!count || *count > kLargestArenaValue) {
        return std::nullopt;
    }
    return round_up(std::max<i64>(*count, 1) * byte_width(value.dtype()), kAlignment).value();
}

class Planner {
public:
    Planner(MemoryPlan& plan, const Graph& graph, i64 owned_parameters, Memory& memory)
        : plan_(plan),
          graph_(graph),
          memory_(memory),
          owned_(graph.parameters().begin(), graph.parameters().begin() + owned_parameters) {
        for (const Node* node : graph.nodes()) {
            for (Value* operand : node->operands()) {
                last_use_[without_reshapes(operand)] = node;
            }
        }
        for (Value* result : graph.results()) {
            last_use_[without_reshapes(result)] = nullptr;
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
                Planner(plan_, *body, loop != nullptr ? length(loop->initial) : 0, memory_).run();
            }
            if (node->as<Constant>() == nullptr && node->as<Reshape>() == nullptr) {
                place_results(*node);
            }
            release_dead(*node);
        }
    }

private:
    /// Whether a loop grows a carried value at its end, so that the rest can stay where it is.
    bool appends(const Node& node) const {
        const auto* concat = node.as<Concat>();
        if (concat == nullptr || product(std::span(node.result()->shape()).first(concat->axis)) != 1) {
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
        for (Value* result : node.results()) {
            owned_.insert(result);
            const bool returned = last_use_.try_emplace(result, &node).first->second == nullptr;
            const std::optional<i64> bytes = arena_bytes_of(*result);
            const bool copied_out = &graph_ == &memory_.main_graph && memory_.placement.on_device(result);
            if (bytes && (!returned || copied_out) && node.bodies().empty() && !plan_.appends.contains(&node)) {
                plan_.arena_offsets[result] = memory_.arena_of(result).acquire(*bytes);
            }
        }
    }

    void release_dead(const Node& node) {
        for (const Values* values : {&node.operands(), &node.results()}) {
            for (Value* value : *values) {
                Value* root = without_reshapes(value);
                if (!owned_.contains(root) || last_use_.at(root) != &node) {
                    continue;
                }
                owned_.erase(root);
                if (const auto placed = plan_.arena_offsets.find(root); placed != plan_.arena_offsets.end()) {
                    memory_.arena_of(root).release(placed->second, arena_bytes_of(*root).value());
                } else {
                    plan_.released_after[&node].push_back(root);
                }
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
    MemoryPlan plan;
    Memory memory{.main_graph = graph, .placement = placement, .host = Arena(margin)};
    Planner(plan, graph, 0, memory).run();
    plan.arena_bytes = memory.host.size();
    plan.device_arena_bytes = memory.device.size();
    return plan;
}

}  // namespace ingot
