// Sorting, and what is built on it: the best k of a row, and equal rows. Among equals the lower index comes first.
#pragma once

#include "kernels/math/arithmetic.h"

namespace ingot::INGOT_ISA {

/// An unsigned number that orders as `value` does. NaN is above every number, and the two zeros are equal.
template <class T>
INGOT_INLINE u64 ascending_key(T value) {
    constexpr u64 kTop = u64{1} << 63U;
    if constexpr (Real<T>) {
        const auto bits = static_cast<u64>(static_cast<i64>(bit_cast<BitsOf<T>>(value + T(0))));
        return is_nan(value) ? ~u64{0} : (bits >= kTop ? ~bits : bits | kTop);
    } else {
        return T(-1) < T(0) ? static_cast<u64>(value) ^ kTop : static_cast<u64>(value);
    }
}

/// A stable merge sort. `spare` has room for as many items.
template <class Item, class Before>
void sort(Item* items, Item* spare, i64 count, Before before) {
    Item* from = items;
    Item* to = spare;
    for (i64 run = 1; run < count; run *= 2) {
        for (i64 first = 0; first < count; first += 2 * run) {
            const Item* left = from + first;
            const Item* const middle = from + min(first + run, count);
            const Item* right = middle;
            const Item* const last = from + min(first + 2 * run, count);
            Item* next = to + first;
            while (left < middle && right < last) {
                const bool overtakes = before(*right, *left);  // unpredictable, so nothing branches on it
                *next++ = *(overtakes ? right : left);
                right += overtakes;
                left += !overtakes;
            }
            for (const Item* rest = left < middle ? left : right; next < to + (last - from);) {
                *next++ = *rest++;
            }
        }
        Item* const sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items) {
        __builtin_memcpy(items, from, count * sizeof(Item));
    }
}

struct Ranked {
    u64 key;
    i64 index;
};

inline void sort(Ranked* items, Ranked* spare, i64 count) {
    sort(items, spare, count, [](const Ranked& a, const Ranked& b) { return a.key < b.key; });
}

/// The indices of the `k` best of `count` elements, best first; both lie `stride` apart. `k` is at least 1.
///
/// Candidates gather in a list of `capacity`, which is `count` or more than `k`. Whenever it is full it is cut to its
/// best `k`, whose last then turns most later elements away with one comparison. `scratch` holds two such lists.
template <bool Largest, class T>
void top_k(const T* row, i64 count, i64 stride, i64 k, i64 capacity, i64* indices, void* scratch) {
    auto* const list = static_cast<Ranked*>(scratch);
    i64 filled = 0;
    i64 index = 0;
    const auto admit = [&](T value) {
        list[filled++] = {.key = Largest ? ~ascending_key(value) : ascending_key(value), .index = index};
    };
    for (; index < min(capacity, count); ++index) {
        admit(row[index * stride]);
    }
    sort(list, list + capacity, filled);
    while (index < count) {
        const T bar = row[list[k - 1].index * stride];
        for (filled = k; index < count && filled < capacity; ++index) {
            if (const T value = row[index * stride]; !(Largest ? value <= bar : bar <= value)) {
                admit(value);
            }
        }
        sort(list, list + capacity, filled);
    }
    for (i64 place = 0; place < k; ++place) {
        indices[place * stride] = list[place].index;
    }
}

/// `order` lists the rows in lexicographic order, and `leaders[i]` is the first row that equals row `i`.
template <class T>
void group_rows(const T* matrix, i64 rows, i64 width, i64* order, i64* leaders) {
    const auto before = [&](i64 a, i64 b) {
        for (i64 column = 0; column < width; ++column) {
            const u64 first = ascending_key(matrix[a * width + column]);
            const u64 second = ascending_key(matrix[b * width + column]);
            if (first != second) {
                return first < second;
            }
        }
        return false;
    };
    for (i64 row = 0; row < rows; ++row) {
        order[row] = row;
    }
    sort(order, leaders, rows, before);
    for (i64 place = 0; place < rows; ++place) {
        const bool is_new = place == 0 || before(order[place - 1], order[place]);
        leaders[order[place]] = is_new ? order[place] : leaders[order[place - 1]];
    }
}

}  // namespace ingot::INGOT_ISA
