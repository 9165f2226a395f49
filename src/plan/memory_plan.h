#pragma once

#include <unordered_map>

#include "plan/sharing.h"

namespace ingot {

/// Where each value lives and when it dies. A reshape has no entry: it is the memory of its source.
///
/// Values of fixed size share an arena, at offsets that are chosen here. The results of a graph or a body, and values
/// of run-time size, are blocks of the instance's heap, which the schedule acquires and releases. A device has an arena
/// and a heap of its own. Outputs are copied from there, so those of fixed size lie in its arena.
struct MemoryPlan {
    struct Extent {
        i64 offset;
        i64 bytes;
    };

    i64 arena_bytes = 0;
    i64 device_arena_bytes = 0;
    Sharing sharing;  // its aliases have no other entry
    std::unordered_map<const Value*, Extent> in_arena;
    std::unordered_map<const Node*, Values> acquired_before;  // but for the results of If and Loop
    std::unordered_map<const Node*, Values> released_after;
    std::unordered_map<const Graph*, Values> released_at_start;
};

/// With a `margin`, that many bytes stay free before and after each value in the arena.
MemoryPlan plan_memory(const Graph& graph, i64 margin, const Placement& placement = {});

}  // namespace ingot
