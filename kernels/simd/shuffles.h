// Moving lanes within and between vectors.
#pragma once

#include "kernels/simd/vector.h"

namespace ingot::INGOT_ISA {

/// Within each `Span` lanes, the units of `Unit` lanes of `a` and `b` in turn, from the first or second `Half`.
template <int Unit, int Span, int Half, int... Lane, Vector V>
INGOT_INLINE V zip(V a, V b) {
    if constexpr (sizeof...(Lane) < kLanes) {
        return zip<Unit, Span, Half, Lane..., sizeof...(Lane)>(a, b);
    } else {
        return __builtin_shufflevector(a, b,
                                       (Lane / Span * Span + Half * Span / 2 + Lane % Span / Unit / 2 * Unit +
                                        Lane % Unit + Lane / Unit % 2 * kLanes)...);
    }
}

/// In every four lanes, the sum of the lanes of each of four vectors. All are added up in the same order.
INGOT_INLINE Floats sums_of_lanes(const Floats (&four)[4]) {
    const auto halved = [](Floats a, Floats b) INGOT_INLINE_LAMBDA { return zip<1, 4, 0>(a, b) + zip<1, 4, 1>(a, b); };
    Floats sums = halved(halved(four[0], four[2]), halved(four[1], four[3]));
    if constexpr (kLanes > 4) {
        sums += swap_lanes<4>(sums);
    }
    if constexpr (kLanes > 8) {
        sums += swap_lanes<8>(sums);
    }
    return sums;
}

}  // namespace ingot::INGOT_ISA
