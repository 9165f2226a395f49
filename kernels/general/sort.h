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

/// Calls `visit(item)` by rising keys, equal ones in their order, until it returns false. Returns whether it never did.
///
/// The items are dealt into buckets by the bits in which their keys differ, and a bucket is sorted only when its turn
/// comes, so the first few cost a few passes and no more. Once an item is visited, its place in the order is free in
/// both arrays.
template <class Visit>
bool visit_in_order(Ranked* items, Ranked* spare, i64 count, Visit& visit) {
    constexpr i64 kFew = 16;
    constexpr int kMostBits = 8;
    u64 lowest = ~u64{0};
    u64 highest = 0;
    for (i64 place = 0; place < count && count > kFew; ++place) {
        lowest = minimum(lowest, items[place].key);
        highest = maximum(highest, items[place].key);
    }
    if (lowest >= highest) {
        for (i64 place = 1; place < count; ++place) {
            const Ranked item = items[place];
            i64 hole = place;
            for (; hole > 0 && item.key < items[hole - 1].key; --hole) {
                items[hole] = items[hole - 1];
            }
            items[hole] = item;
        }
        i64 visited = 0;
        while (visited < count && visit(items[visited])) {
            ++visited;
        }
        return visited == count;
    }
    const auto bits_of = [](u64 number) { return 64 - __builtin_clzll(number); };
    const i64 shift = max(bits_of(highest - lowest) - min(kMostBits, bits_of(count)), 0);
    const auto bucket_of = [&](u64 key) { return static_cast<i64>((key - lowest) >> shift); };
    const i64 buckets = bucket_of(highest) + 1;
    i64 ends[(1 << kMostBits) + 1];
    __builtin_memset(ends, 0, (buckets + 1) * sizeof(i64));
    for (i64 place = 0; place < count; ++place) {
        ++ends[bucket_of(items[place].key) + 1];
    }
    for (i64 bucket = 1; bucket < buckets; ++bucket) {
        ends[bucket] += ends[bucket - 1];
    }
    for (i64 place = 0; place < count; ++place) {
        spare[ends[bucket_of(items[place].key)]++] = items[place];
    }
    // Small buckets are sorted several at a time.
    for (i64 bucket = 0, first = 0; bucket < buckets; ++bucket) {
        if (bucket + 1 == buckets || ends[bucket + 1] - first > kFew) {
            if (!visit_in_order(spare + first, items + first, ends[bucket] - first, visit)) {
                return false;
            }
            first = ends[bucket];
        }
    }
    return true;
}

/// Puts the `wanted` lowest keys first and in order, as a stable sort would. What follows them is lost.
inline void sort(Ranked* items, Ranked* spare, i64 count, i64 wanted) {
    i64 placed = 0;
    auto place = [&](Ranked item) {
        items[placed++] = item;
        return placed < wanted;
    };
    visit_in_order(items, spare, count, place);
}

inline void sort(Ranked* items, Ranked* spare, i64 count) { sort(items, spare, count, count); }

constexpr i64 kSiftedAtOnce = 16;

/// Adds to `list` the indices from `first` whose elements pass `test`, without keys. Stops at `last`, or once `filled`
/// is within `kSiftedAtOnce` of `room`, and returns where. `test` takes vectors too, and most elements should fail it.
template <class T, class Test>
INGOT_INLINE i64 sift(const T* row, i64 stride, i64 first, i64 last, Test test, Ranked* list, i64& filled, i64 room) {
    for (; first < last && filled + kSiftedAtOnce <= room; first += kSiftedAtOnce) {
        if (stride == 1 && first + kSiftedAtOnce <= last) {
            auto passed = test(load(AllLanes{}, row + first));
#pragma GCC unroll 4
            for (i64 next = kLanes; next < kSiftedAtOnce; next += kLanes) {
                passed |= test(load(AllLanes{}, row + first + next));
            }
            if (!any_lane(passed)) {
                continue;
            }
        }
        // Every index is stored, and overwritten unless it passes: no branch to mispredict.
        for (i64 index = first; index < min(first + kSiftedAtOnce, last); ++index) {
            list[filled].index = index;
            filled += static_cast<i64>(test(row[index * stride]));
        }
    }
    return first;
}

/// Gives the items their keys, so that the best comes first.
template <bool Largest, class T>
INGOT_INLINE void rank(const T* row, i64 stride, Ranked* items, i64 count) {
    for (Ranked* item = items; item < items + count; ++item) {
        const u64 key = ascending_key(row[item->index * stride]);
        item->key = Largest ? ~key : key;
    }
}

/// The indices of the `k` best of `count` elements, best first; both lie `stride` apart. `k` is at least 1.
///
/// Candidates gather in a list of `capacity`, which is `count` or at least `k + kSiftedAtOnce`. Whenever it is full it
/// is cut to its best `k`, whose last then turns most later elements away. `scratch` holds two such lists.
template <bool Largest, class T>
void top_k(const T* row, i64 count, i64 stride, i64 k, i64 capacity, i64* indices, void* scratch) {
    auto* const list = static_cast<Ranked*>(scratch);
    i64 index = 0;
    for (; index < min(capacity, count); ++index) {
        list[index].index = index;
    }
    rank<Largest>(row, stride, list, index);
    sort(list, list + capacity, index, k);
    while (index < count) {
        const T bar = row[list[k - 1].index * stride];
        const auto is_better = [bar](auto value) { return !(Largest ? value <= bar : bar <= value); };
        i64 filled = k;
        index = sift(row, stride, index, count, is_better, list, filled, capacity);
        rank<Largest>(row, stride, list + k, filled - k);
        sort(list, list + capacity, filled, k);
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
