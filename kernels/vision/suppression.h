// Greedy non-maximum suppression. Each candidate, best first, meets the boxes kept so far a vector at a time.
//
// A box is two corners, the lower first. One that is inverted, empty or NaN overlaps nothing.
#pragma once

#include "kernels/general/sort.h"

namespace ingot::INGOT_ISA {

constexpr i64 kKeptStep = 64;  // kept boxes between two looks at the outcome

/// The boxes kept so far, with one array for each coordinate.
template <class T>
class KeptBoxes {
public:
    /// `memory` holds five arrays of `capacity + kKeptStep` elements.
    KeptBoxes(void* memory, i64 capacity, T threshold)
        : arrays_(static_cast<T*>(memory)), stride_(capacity + kKeptStep), threshold_(threshold) {}

    /// Keeps the box unless its intersection over union with a kept one exceeds the threshold.
    bool offer(const T* box) {
        const T area = (box[2] - box[0]) * (box[3] - box[1]);
        for (i64 first = 0; first < count_; first += kKeptStep) {
            auto hits = overlaps(first, box, area);
            for (i64 next = first + kLanes; next < min(first + kKeptStep, count_); next += kLanes) {
                hits |= overlaps(next, box, area);
            }
            if (fold_lanes(hits, [](auto a, auto b) { return a | b; }) != 0) {
                return false;
            }
        }
        for (int array = 0; array < 5; ++array) {
            T* const place = arrays_ + array * stride_ + count_;
            if (count_ % kLanes == 0) {
                store(AllLanes{}, place, splat(kNaN<T>));  // the lanes past the end overlap nothing
            }
            *place = array < 4 ? box[array] : area;
        }
        ++count_;
        return true;
    }

    i64 count() const { return count_; }

private:
    INGOT_INLINE auto overlaps(i64 first, const T* box, T area) const {
        const auto kept = [&](int array) { return load(AllLanes{}, arrays_ + array * stride_ + first); };
        const auto shared = [&](int axis) {
            const Vec<T> low = splat(box[axis]);
            const Vec<T> high = splat(box[axis + 2]);
            const Vec<T> side =
                select(high < kept(axis + 2), high, kept(axis + 2)) - select(kept(axis) < low, low, kept(axis));
            return select(side > 0, side, Vec<T>{});
        };
        const Vec<T> intersection = shared(0) * shared(1);
        return intersection / (kept(4) + area - intersection) > threshold_;
    }

    T* arrays_;
    i64 stride_;
    T threshold_;
    i64 count_ = 0;
};

/// Lists the indices that `admits`, highest score first, and returns their number. `list` has room for `2 * count`.
template <class T, class Admits>
i64 rank_by_score(const T* scores, i64 count, Ranked* list, Admits admits) {
    i64 filled = 0;
    for (i64 index = 0; index < count; ++index) {
        if (admits(scores[index])) {
            list[filled++] = {.key = ~ascending_key(scores[index]), .index = index};
        }
    }
    sort(list, list + count, filled);
    return filled;
}

/// Fills `kept` with up to `limit` indices, and -1 after them. `scratch` holds `2 * count` of `Ranked` and the memory
/// of `KeptBoxes`.
template <class T, class Admits>
void suppress(const T* boxes, const T* scores, i64 count, Admits admits, T threshold, i64* kept, i64 limit,
              void* scratch) {
    auto* const list = static_cast<Ranked*>(scratch);
    const i64 candidates = rank_by_score(scores, count, list, admits);
    KeptBoxes<T> survivors(list + 2 * count, limit, threshold);
    for (i64 place = 0; place < candidates && survivors.count() < limit; ++place) {
        if (survivors.offer(boxes + 4 * list[place].index)) {
            kept[survivors.count() - 1] = list[place].index;
        }
    }
    for (i64 place = survivors.count(); place < limit; ++place) {
        kept[place] = -1;
    }
}

}  // namespace ingot::INGOT_ISA
