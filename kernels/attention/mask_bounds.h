// The lowest and highest entry of a mask that is data, over a patch of scores.
#pragma once

#include "kernels/attention/attention.h"

namespace ingot::INGOT_ISA {

template <class Body>
INGOT_INLINE Interval bounds_over(const ScorePatch& patch, Body element) {
    auto low = element(patch.first_query, patch.first_key);
    auto high = low;
    bool is_undefined = false;
    for (i64 key = patch.first_key; key < patch.first_key + patch.keys; ++key) {
        for (i64 query = patch.first_query; query < patch.first_query + patch.queries; ++query) {
            const auto value = element(query, key);
            low = value < low ? value : low;
            high = value > high ? value : high;
            is_undefined |= is_nan(value);
        }
    }
    return is_undefined ? Interval{} : Interval{static_cast<double>(low), static_cast<double>(high)};
}

/// The same where `element(lanes, query, key)` gives floats for consecutive queries.
template <class Body>
INGOT_INLINE Interval bounds_in_lanes(const ScorePatch& patch, Body element) {
    const auto lower = [](Floats a, Floats b) { return select(a < b, a, b); };
    const auto higher = [](Floats a, Floats b) { return select(a > b, a, b); };
    const Floats sample = splat(element(FirstLanes{1}, patch.first_query, patch.first_key)[0]);
    Floats low = sample;
    Floats high = sample;
    Vec<bool> is_undefined{};
    for (i64 key = patch.first_key; key < patch.first_key + patch.keys; ++key) {
        for_each_vector(0, patch.queries, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
            const Floats value =
                select(mask_of({lanes.count}), element(lanes, patch.first_query + column, key), sample);
            low = lower(low, value);
            high = higher(high, value);
            is_undefined |= is_nan(value);
        });
    }
    return any_lane(is_undefined) ? Interval{} : Interval{fold_lanes(low, lower), fold_lanes(high, higher)};
}

}  // namespace ingot::INGOT_ISA
