// The loops over the terms of a reduction. Their bodies are generated.
#pragma once

#include "kernels/general/loops.h"

namespace ingot::INGOT_ISA {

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

/// Whether `next` takes the place of `best`. NaN beats every number.
template <bool Largest, class V>
INGOT_INLINE auto beats(V next, V best) {
    return bit_and(equal(best, best), as_bools(less_equal(Largest ? next : best, Largest ? best : next) == 0));
}

/// The position of the largest or smallest element, the first or last among equals.
template <bool Largest, bool Last, class Body>
INGOT_INLINE i64 position_of_extreme(i64 count, Body element) {
    if (count == 0) {
        return 0;
    }
    i64 found = Last ? count - 1 : 0;
    auto best = element(found);
    for (i64 step = 1; step < count; ++step) {
        const i64 position = Last ? count - 1 - step : step;
        if (const auto next = element(position); beats<Largest>(next, best)) {
            best = next;
            found = position;
        }
    }
    return found;
}

template <class V, int Count>
struct Several {
    V vectors[Count];
};

/// Neighbouring vectors that are reduced side by side, so that none waits for its last addition.
template <int Count, class Lanes>
struct Bundle {
    Lanes lanes;
    i64 first;

    template <class Body>
    INGOT_INLINE static auto generate(Body body) {
        Several<decltype(body(0)), Count> values;
#pragma GCC unroll 4
        for (int number = 0; number < Count; ++number) {
            values.vectors[number] = body(number);
        }
        return values;
    }

    /// The values of `body(lanes, position)`.
    template <class Body>
    INGOT_INLINE auto map(Body body) const {
        return generate([&](int number) INGOT_INLINE_LAMBDA { return body(lanes, first + number * kLanes); });
    }

    template <class V, class Body>
    INGOT_INLINE void each(const Several<V, Count>& values, Body body) const {
#pragma GCC unroll 4
        for (int number = 0; number < Count; ++number) {
            body(lanes, first + number * kLanes, values.vectors[number]);
        }
    }

    template <class V, class Body>
    INGOT_INLINE void each_lane(const Several<V, Count>& values, Body body) const {
        Element<V> elements[Count * kLanes];
        __builtin_memcpy(elements, &values, sizeof(elements));
        for (int at = 0; at < (Count - 1) * kLanes + lanes.count; ++at) {
            body(first + at, elements[at]);
        }
    }

    template <class T, class Combine, class Body>
    INGOT_INLINE static auto reduce(i64 count, T identity, Combine combine, Body element) {
        const auto combine_each = [&](const auto& a, const auto& b) INGOT_INLINE_LAMBDA {
            return generate([&](int number) { return combine(a.vectors[number], b.vectors[number]); });
        };
        return INGOT_ISA::reduce(count, generate([&](int) { return splat(identity); }), combine_each, element);
    }

    /// `count` is at least 1, and fits in a lane.
    template <bool Largest, bool Last, class Body>
    INGOT_INLINE static auto position_of_extreme(i64 count, Body element) {
        auto found = generate([&](int) { return splat(static_cast<i32>(Last ? count - 1 : 0)); });
        auto best = element(Last ? count - 1 : 0);
        for (i64 step = 1; step < count; ++step) {
            const i64 position = Last ? count - 1 - step : step;
            const auto next = element(position);
#pragma GCC unroll 4
            for (int number = 0; number < Count; ++number) {
                const Vec<bool> wins = beats<Largest>(next.vectors[number], best.vectors[number]);
                best.vectors[number] = select(wins, next.vectors[number], best.vectors[number]);
                found.vectors[number] = select(wins, splat(static_cast<i32>(position)), found.vectors[number]);
            }
        }
        return found;
    }
};

/// Covers `[first, last)` with bundles of `Count` vectors, and then of one.
template <int Count, class Body>
INGOT_INLINE void for_each_bundle(i64 first, i64 last, Body body) {
    if constexpr (Count > 1) {
        for (; first + Count * kLanes <= last; first += Count * kLanes) {
            body(Bundle<Count, AllLanes>{{}, first});
        }
    }
    for_each_vector(first, last,
                    [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA { body(Bundle<1, decltype(lanes)>{lanes, at}); });
}

/// `reduce` over `element(lanes, position)`, which gives consecutive elements as a vector, into so many running totals.
template <int Chains = 1, class T, class Combine, class Body>
INGOT_INLINE T reduce_in_lanes(i64 count, T identity, Combine combine, Body element) {
    using Wide = Bundle<Chains, AllLanes>;
    const i64 whole = natural_div(count, Chains * kLanes);
    const auto totals = Wide::reduce(whole, identity, combine, [&](i64 step) INGOT_INLINE_LAMBDA {
        return Wide{{}, step * Chains * kLanes}.map(element);
    });
    Vec<T> total = totals.vectors[0];
    for (int chain = 1; chain < Chains; ++chain) {
        total = combine(total, totals.vectors[chain]);
    }
    i64 done = whole * Chains * kLanes;
    for (; Chains > 1 && done + kLanes <= count; done += kLanes) {
        total = combine(total, element(AllLanes{}, done));
    }
    if (const FirstLanes tail{static_cast<int>(count - done)}; tail.count > 0) {
        total = combine(total, select(mask_of(tail), element(tail, done), splat(identity)));
    }
    return fold_lanes(total, combine);
}

/// `position_of_extreme` over such an `element`. It finds the best block, and then searches that.
template <bool Largest, bool Last, class Body>
INGOT_INLINE i64 position_in_lanes(i64 count, Body element) {
    constexpr i64 kBlock = 1024;
    using T = Element<decltype(element(AllLanes{}, 0))>;
    const auto extreme_of = [&](i64 block) {
        const i64 first = block * kBlock;
        return reduce_in_lanes<4>(
            min(kBlock, count - first), T{element(FirstLanes{1}, first)[0]},
            [](auto a, auto b) { return Largest ? maximum(a, b) : minimum(a, b); },
            [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA { return element(lanes, first + at); });
    };
    if (count == 0) {
        return 0;
    }
    const i64 block = count <= kBlock ? 0 : position_of_extreme<Largest, Last>(ceil_div(count, kBlock), extreme_of);
    const Vec<T> best = splat(extreme_of(block));
    constexpr i32 kNone = Last ? -1 : kBlock;
    const auto where_found = [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
        const Vec<T> values = element(lanes, block * kBlock + at);
        return select(equal(values, best) | is_nan(values), lane_numbers() + static_cast<i32>(at), splat(kNone));
    };
    return block * kBlock + reduce_in_lanes(
                                min(kBlock, count - block * kBlock), kNone,
                                [](auto a, auto b) { return Last ? maximum(a, b) : minimum(a, b); }, where_found);
}

}  // namespace ingot::INGOT_ISA
