// Floats as 16-bit integers: see `kShortStretch` in contract/panels.h.
#pragma once

#include "kernels/matmul/prepared.h"
#include "kernels/matmul/words.h"
#include "kernels/simd/shuffles.h"

namespace ingot::INGOT_ISA {

const TileTable& short_tiles(Features features);

/// With a unit below this, squares may have vanished.
constexpr float kLeastShortUnit = 0x1p-60F;

/// Rounds up to `kLanes` stretches, each to whole vectors of words at `to(stretch)`, and returns their units. A unit
/// that is not finite leaves codes that mean nothing. The lanes after `count` repeat some of the others.
template <class From, class To>
INGOT_INLINE Floats round_to_shorts(i64 count, i64 length, From from, To to) {
    constexpr float kFloor = 0x1p-120F;  // every sum starts here, so that none is a denormal
    Floats totals = splat(1.0F);
#pragma nounroll
    for (i32 first = 0; first < count; first += 4) {
        const float* stretches[4];
        Floats squares[4];
        unrolled<4>([&](int own) INGOT_INLINE_LAMBDA {
            stretches[own] = from(min(first + own, count - 1));
            squares[own] = splat(kFloor);
        });
        for_each_vector(0, length, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
            unrolled<4>([&](int own) INGOT_INLINE_LAMBDA {
                const Floats values = load(lanes, stretches[own] + at);
                squares[own] = values * values + squares[own];
            });
        });
        totals = lane_numbers() >= first ? sums_of_lanes(squares) : totals;
    }
    const Floats units = sqrt(totals) * (1 / kShortRowNorm);
    float factors[kLanes];
    store(AllLanes{}, factors, 1.0F / units);
#pragma nounroll
    for (i64 stretch = 0; stretch < count; ++stretch) {
        const Floats factor = splat(factors[stretch]);
        i32* const words = to(stretch);
        for_each_vector_pair(from(stretch), length, [&](i64 at, Floats first, Floats second) INGOT_INLINE_LAMBDA {
            store(AllLanes{}, words + (at >> 1), shorts_in_order(first, second, factor));
        });
    }
    return units;
}

}  // namespace ingot::INGOT_ISA
