// The best few of many rows of floats at once, with a row in each lane. No branch depends on the order of the data.
#pragma once

#include "kernels/general/squares.h"

namespace ingot::INGOT_ISA {

/// The `K` best so far in each lane, best first. The order is that of sort.h.
template <bool Largest, int K>
class Leaders {
public:
    INGOT_INLINE Leaders() {
        for (int place = 0; place < K; ++place) {
            keys_[place] = splat(-kHighestKey - 2);
        }
    }

    INGOT_INLINE void offer(Floats values, i64 index) {
        const auto bits = bit_cast<Vec<i32>>(values + 0.0F);
        const Vec<i32> rising = select(is_nan(values), splat(kHighestKey), bits ^ ((bits >> 31) & 0x7FFFFFFF));
        const Vec<i32> key = Largest ? rising : ~rising;
        const Vec<i32> indices = splat(static_cast<i32>(index));
        // From the last place up, each takes the newcomer or the one that it pushes down.
#pragma GCC unroll 16
        for (int place = K - 1; place >= 0; --place) {
            const int above = place > 0 ? place - 1 : 0;
            const auto enters = key > keys_[place];
            const auto pushes = place > 0 ? key > keys_[above] : decltype(enters){};
            indices_[place] = select(pushes, indices_[above], select(enters, indices, indices_[place]));
            keys_[place] = select(pushes, keys_[above], maximum(key, keys_[place]));
        }
    }

    INGOT_INLINE void store_lane(int lane, i64* indices, i64 stride) const {
        for (int place = 0; place < K; ++place) {
            indices[place * stride] = indices_[place][lane];
        }
    }

private:
    static constexpr i32 kHighestKey = 0x7FFFFFFE;

    Vec<i32> keys_[K];
    Vec<i32> indices_[K] = {};
};

/// `source [outer][count][inner]` gives `indices [outer][K][inner]`. A unit of work is one row along the middle axis.
/// Returns false and does nothing where `top_k` is faster: it passes over most of a long, compact row at once.
template <bool Largest, int K>
bool top_few(const float* source, i64 count, i64 inner, i64* indices, i64 begin, i64 end) {
    constexpr i64 kLongestRow = 2048;
    if (inner == 1 ? count > kLongestRow || end - begin < 2 : count > 0x7FFFFFFF) {
        return false;
    }
    for (i64 row = begin; row < end;) {
        const i64 outer = natural_div(row, inner);
        const i64 offset = row - (outer * inner);
        const FirstLanes rows = lanes_up_to(inner == 1 ? end - row : min(end - row, inner - offset));
        const float* first = source + (outer * count * inner) + offset;
        Leaders<Largest, K> leaders;
        for (i64 index = 0; inner > 1 && index < count; ++index) {
            __builtin_prefetch(first + (index * inner) + (2 * kLanes));  // too many streams for the processor
            leaders.offer(load(rows, first + (index * inner)), index);
        }
        for (i64 index = 0; inner == 1 && index < count; index += kLanes) {
            const FirstLanes columns = lanes_up_to(count - index);
            Floats square[kLanes];
#pragma GCC unroll 16
            for (int lane = 0; lane < kLanes; ++lane) {
                square[lane] = load(columns, first + (min(lane, rows.count - 1) * count) + index);
            }
            transpose_square(square);
#pragma nounroll
            for (int column = 0; column < columns.count; ++column) {
                leaders.offer(square[column], index + column);
            }
        }
        for (int lane = 0; lane < rows.count; ++lane) {
            leaders.store_lane(lane, indices + (outer * K * inner) + offset + (inner == 1 ? lane * K : lane), inner);
        }
        row += rows.count;
    }
    return true;
}

}  // namespace ingot::INGOT_ISA
