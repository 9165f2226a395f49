// The loops over the result of a map or a reduction. Their bodies are generated.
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

/// Narrows `[first, last)` to the columns that are at least `margin` from both ends of a row, and calls
/// `body(position)` for each element of the others. A column has `phases` elements.
template <class Body>
INGOT_INLINE void take_margins(i64& first, i64& last, i64 margin, i64 columns, i64 phases, Body body) {
    const i64 inner_first = min(max(first, margin), last);
    const i64 inner_last = max(min(last, columns - margin), inner_first);
    const i64 before = (inner_first - first) * phases;
#pragma nounroll
    for (i64 step = 0; step < before + (last - inner_last) * phases; ++step) {
        body(step + (step < before ? first * phases : inner_last * phases - before));
    }
    first = inner_first;
    last = inner_last;
}

/// Stores the first lane of each vector, then the second of each, and so on.
template <class Lanes, class T, int Count>
INGOT_INLINE void store_interleaved(Lanes lanes, T* address, const Vec<T> (&vectors)[Count]) {
#pragma GCC unroll 8
    for (int number = 0; number < Count; ++number) {
        Vec<T> mixed = {};
#pragma GCC unroll 16
        for (int lane = 0; lane < kLanes; ++lane) {
            mixed[lane] = vectors[(number * kLanes + lane) % Count][(number * kLanes + lane) / Count];
        }
        if constexpr (kSame<Lanes, AllLanes>) {
            store(lanes, address + number * kLanes, mixed);
        } else if (const i64 left = lanes.count * Count - number * kLanes; left > 0) {
            store(FirstLanes{static_cast<int>(min(left, kLanes))}, address + number * kLanes, mixed);
        }
    }
}

}  // namespace ingot::INGOT_ISA
