// Operations that choose or order elements by their values. They give positions, and maps gather what lies there.
#pragma once

#include "ir/graph/graph.h"

namespace ingot {

/// `source [outer, count, inner]` gives `[outer, k, inner]`: the positions of the best along the middle axis, in order.
/// NaN is above every number, and among equals the lower position comes first.
struct TopK final : Operation {
    Value* source = nullptr;
    bool largest = true;

    INGOT_OPERATION("top_k", source, largest)
    bool fits(const Node& node) const override;
};

/// The results are a vector as long as `flags` that starts with the positions of those that are set, their number, and
/// the number in each block.
struct ListFlags final : Operation {
    static constexpr i64 kBlockLength = 16384;

    Value* flags = nullptr;

    INGOT_OPERATION("list_flags", flags)
};

/// The positions of the set elements of a bool vector. The result's length is a new symbol.
Value* positions_of(Builder& builder, Value* flags);

/// The results are the rows' positions in lexicographic order, and for each row the first one that equals it.
struct GroupRows final : Operation {
    Value* matrix = nullptr;

    INGOT_OPERATION("group_rows", matrix)
};

}  // namespace ingot
