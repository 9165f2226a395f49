// Which values need no memory of their own, and so no copy.
#pragma once

#include <unordered_map>

#include "plan/placement.h"

namespace ingot {

struct Sharing {
    /// A value that is one stretch of another: a part of a concatenation, which is computed where it belongs, or a
    /// slice, which is not computed at all.
    struct Alias {
        Value* whole;
        Size start;  // in elements
        bool is_slice;
    };

    /// The last node that touches each owner's memory. Null for what the graph returns.
    using LastUses = std::unordered_map<const Value*, const Node*>;

    std::unordered_map<const Value*, Alias> aliases;
    /// Operands that die at a node, which keeps their memory for its result or hands it to its bodies. See `Edit`.
    std::unordered_map<const Node*, Values> taken;

    /// The value in whose memory this one lies.
    Value* owner_of(Value* value) const;
    const Values& taken_by(const Node& node) const;
    /// Whether the node is a constant, a reshape or a slice that is an alias.
    bool has_no_work(const Node& node) const;
    LastUses last_uses_in(const Graph& graph) const;
};

/// Whether the value can lie in an arena.
bool has_fixed_size(const Value& value);

/// The aliases that values in the host's arena may have.
struct ArenaAliases {
    bool parts = false;
    bool slices = false;
};

Sharing share_memory(const Graph& graph, const Placement& placement, const ArenaAliases& allowed);

}  // namespace ingot
