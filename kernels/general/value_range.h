#pragma once

#include "contract/task.h"
#include "kernels/math/scalar.h"

namespace ingot::INGOT_ISA {

/// For each `piece` elements, writes how far they reach below zero and above it. NaN is passed over.
inline void value_range(i64 begin, i64 end, const float* input, i64 count, i64 piece, float* reaches) {
    constexpr int kChains = 4;  // hides the latency of a comparison
    const auto lower = [](Floats a, Floats b) { return select(b < a, b, a); };
    const auto higher = [](Floats a, Floats b) { return select(a < b, b, a); };
    for (i64 unit = begin; unit < end; ++unit) {
        Floats low[kChains] = {};
        Floats high[kChains] = {};
        const auto include = [&](int chain, Floats values) INGOT_INLINE_LAMBDA {
            low[chain] = lower(low[chain], values);
            high[chain] = higher(high[chain], values);
        };
        const i64 last = min((unit + 1) * piece, count);
        i64 first = unit * piece;
        for (; first + kChains * kLanes <= last; first += kChains * kLanes) {
#pragma GCC unroll 4
            for (int chain = 0; chain < kChains; ++chain) {
                include(chain, load(AllLanes{}, input + first + chain * kLanes));
            }
        }
        for_each_vector(first, last, [&](auto lanes, i64 at) { include(0, load(lanes, input + at)); });
        reaches[2 * unit] = 0 - fold_lanes(lower(lower(low[0], low[1]), lower(low[2], low[3])), lower);
        reaches[2 * unit + 1] = fold_lanes(higher(higher(high[0], high[1]), higher(high[2], high[3])), higher);
    }
}

}  // namespace ingot::INGOT_ISA
