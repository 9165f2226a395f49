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
            if (any_lane(hits)) {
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

/// Lists all indices with the keys that put the highest score first.
template <class T>
void list_scores(const T* scores, i64 count, Ranked* list) {
    for (i64 index = 0; index < count; ++index) {
        list[index].index = index;
    }
    rank<true>(scores, 1, list, count);
}

/// Fills `kept` with up to `limit` indices, which is at least 1, and -1 after them. Only scores above `*lowest` take
/// part, or all if that is null. `scratch` holds `2 * count` of `Ranked` and the memory of `KeptBoxes`.
template <class T>
void suppress(const T* boxes, const T* scores, i64 count, const T* lowest, T threshold, i64* kept, i64 limit,
              void* scratch) {
    auto* const list = static_cast<Ranked*>(scratch);
    i64 candidates = lowest != nullptr ? 0 : count;
    if (lowest != nullptr) {
        const auto admits = [bar = *lowest](auto score) { return score > bar; };
        sift(scores, 1, 0, count, admits, list, candidates, count + kSiftedAtOnce);
        rank<true>(scores, 1, list, candidates);
    } else {
        list_scores(scores, count, list);
    }
    KeptBoxes<T> survivors(list + 2 * candidates, limit, threshold);
    auto offer = [&](Ranked candidate) {
        if (survivors.offer(boxes + 4 * candidate.index)) {
            kept[survivors.count() - 1] = candidate.index;
        }
        return survivors.count() < limit;
    };
    visit_in_order(list, list + candidates, candidates, offer);
    for (i64 place = survivors.count(); place < limit; ++place) {
        kept[place] = -1;
    }
}

}  // namespace ingot::INGOT_ISA
