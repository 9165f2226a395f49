// The loops of maps and reductions. Their bodies are generated.
#pragma once

#include "contract/task.h"
#include "kernels/math/scalar.h"

namespace ingot::INGOT_ISA {

/// A unit of work is up to `piece` columns of one row. Calls `body(row, first, last)` for each.
template <class Body>
INGOT_INLINE void for_each_piece(i64 begin, i64 end, i64 columns, i64 piece, Body body) {
    const i64 pieces = ceil_div(columns, piece);
    i64 row = natural_div(begin, pieces);
    i64 first = (begin - row * pieces) * piece;
    for (i64 unit = begin; unit < end; ++unit) {
        body(row, first, min(first + piece, columns));
        first += piece;
        if (first >= columns) {
            first = 0;
            ++row;
        }
    }
}

/// Combines `element(0)` to `element(count - 1)`, a block at a time so that a long sum keeps its digits.
template <class V, class Combine, class Body>
INGOT_INLINE V reduce(i64 count, V identity, Combine combine, Body element) {
    constexpr i64 kBlock = 256;
    V total = identity;
    for (i64 first = 0; first < count; first += kBlock) {
        V part = element(first);
        for (i64 position = first + 1; position < min(first + kBlock, count); ++position) {
            part = combine(part, element(position));
        }
        total = first == 0 ? part : combine(total, part);
    }
    return total;
}

/// The same over `element(lanes, position)`, which gives consecutive elements as a vector.
template <class T, class Combine, class Body>
INGOT_INLINE T reduce_in_lanes(i64 count, T identity, Combine combine, Body element) {
    const i64 whole = natural_div(count, kLanes);
    Vec<T> total =
        reduce(whole, splat(identity), combine, [&](i64 step) { return element(AllLanes{}, step * kLanes); });
    if (const FirstLanes tail{static_cast<int>(count - whole * kLanes)}; tail.count > 0) {
        total = combine(total, select(mask_of(tail), element(tail, whole * kLanes), splat(identity)));
    }
    return fold_lanes(total, combine);
}

/// The position of the largest or smallest element, the first or last among equals. NaN beats every number.
template <bool Largest, bool Last, class Body>
INGOT_INLINE i64 position_of_extreme(i64 count, Body element) {
    if (count == 0) {
        return 0;
    }
    i64 found = Last ? count - 1 : 0;
    auto best = element(found);
    for (i64 step = 1; step < count && !is_nan(best); ++step) {
        const i64 position = Last ? count - 1 - step : step;
        const auto next = element(position);
        if (!(Largest ? next <= best : best <= next)) {
            best = next;
            found = position;
        }
    }
    return found;
}

}  // namespace ingot::INGOT_ISA
