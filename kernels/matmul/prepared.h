// The left side of a block, as an engine has prepared it: gathered to one stride and, if it is of floats, rounded. That
// is done once for all the block's groups of columns.
#pragma once

#include "kernels/matmul/floats.h"
#include "kernels/simd/short_products.h"

namespace ingot::INGOT_ISA {

/// Room for a row of so many bytes in pairs of cache lines, and after them for a unit for each 1,024 bytes. The number
/// of cache lines is odd, so that neighbouring rows fall into different sets.
template <class N>
N prepared_row_bytes(const N& bytes) {
    return ((ceil_div(bytes, 2 * kCacheLine) + ceil_div(bytes + 1, 256 * kCacheLine)) * 2 - 1) * kCacheLine;
}

struct alignas(kCacheLine) PreparedBlock {
    u64 pointers[kMostBlockRows];
    bool is_unfit[kMostBlockRows];  // not finite, or too large or too small to be rounded
    bool has_unfit;

    template <class T>
    T* row(i64 index, i64 row_bytes) {
        return reinterpret_cast<T*>(reinterpret_cast<char*>(this + 1) + index * row_bytes);
    }

    void start(i64 count, i64 row_bytes) {
        has_unfit = false;
        for (i64 index = 0; index < count; ++index) {
            reinterpret_cast<const float**>(pointers)[index] = row<float>(index, row_bytes);
            is_unfit[index] = false;
        }
    }

    /// For the passes, which see a word as one step of the depth.
    Rows<float> words(const Rows<float>& given, i64 lines) const {
        return {.starts = reinterpret_cast<const float* const*>(pointers),
                .count = given.count,
                .offsets = &kOneRun,
                .taps = 1,
                .depth = lines,
                .next = given.next,
                .next_share = given.next_share * ceil_div(given.depth, lines)};
    }

    /// For a stretch whose unit is out of range. Only zeros can do without one.
    [[gnu::noinline]] void look_closely(i64 index, const float* stretch, i64 length) {
        Vec<i32> bits = {};
        for_each_vector(0, length,
                        [&](auto lanes, i64 at) { bits |= bit_cast<Vec<i32>>(load(lanes, stretch + at)) << 1; });
        if (any_lane(bits != 0)) {
            has_unfit = is_unfit[index] = true;
        }
    }
};

/// The matrix unit reads whole tiles of 16 rows.
template <class N>
N prepared_block_bytes(const N& rows, const N& row_bytes) {
    return ceil_div(rows, 16) * 16 * prepared_row_bytes(row_bytes) + i64{sizeof(PreparedBlock)};
}

/// The steps `[first, first + length)` of a row: where they lie if they are in one run, and otherwise in `room`,
/// which has a vector to spare.
INGOT_INLINE const float* stretch_of(const Rows<float>& rows, i64 row, i64 first, i64 length, float* room) {
    if (rows.taps == 1) {
        return rows.starts[row] + rows.offsets[0] + first;
    }
    i64 tap = natural_div(first, rows.depth);
    first -= tap * rows.depth;
    if (first + length <= rows.depth) {
        return rows.starts[row] + rows.offsets[tap] + first;
    }
    if (first == 0 && rows.depth < kLanes) {
        const FirstLanes lanes{static_cast<int>(rows.depth)};
        const float* const start = rows.starts[row];
        const i64* offset = rows.offsets + tap;
#pragma nounroll
        for (float* to = room; to < room + length; to += lanes.count) {
            store(AllLanes{}, to, load(lanes, start + *offset++));
        }
        return room;
    }
    for (i64 done = 0; done < length; ++tap, first = 0) {
        const float* run = rows.starts[row] + rows.offsets[tap] + first;
        const i64 count = min(rows.depth - first, length - done);
        for_each_vector(0, count, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
            store(AllLanes{}, room + done + at, load(lanes, run + at));
        });
        done += count;
    }
    return room;
}

/// Calls `body(at, first, second)` with each two vectors of a stretch, the last filled up with zeros.
template <class Body>
INGOT_INLINE void for_each_vector_pair(const float* stretch, i64 length, Body body) {
    i64 at = 0;
    for (; at + 2 * kLanes <= length; at += 2 * kLanes) {
        body(at, load(AllLanes{}, stretch + at), load(AllLanes{}, stretch + at + kLanes));
    }
    if (const int rest = static_cast<int>(length - at); rest > 0) {
        body(at, load(FirstLanes{rest < kLanes ? rest : kLanes}, stretch + at),
             rest > kLanes ? load(FirstLanes{rest - kLanes}, stretch + at + kLanes) : Floats{});
    }
}

/// Writes whole vectors.
INGOT_INLINE void round_to_bfloats(const float* stretch, i64 length, u16* to) {
    for_each_vector_pair(stretch, length, [&](i64 at, Floats low, Floats high) INGOT_INLINE_LAMBDA {
        const Ints both = bfloats_in_order(low, high);
        __builtin_memcpy(to + at, &both, sizeof(both));
    });
}

/// Puts the sums of the unfit rows in the patch, as float32 gives them.
inline void multiply_unfit_rows(const PreparedBlock& block, const Rows<float>& rows, const Weights<float>& weights,
                                const Patch<float>& patch, BlockScratch& scratch) {
    for (i64 first = 0; first < rows.count && block.has_unfit; ++first) {
        Rows<float> unfit = rows;
        unfit.starts += first;
        for (unfit.count = 0; first + unfit.count < rows.count && block.is_unfit[first + unfit.count];) {
            ++unfit.count;
        }
        if (unfit.count > 0) {
            Patch<float> part = patch;
            part.sums += first * patch.sums_stride;
            __builtin_memset(const_cast<float*>(part.sums), 0, unfit.count * patch.sums_stride * sizeof(float));
            accumulate_group(unfit, weights, rows.taps * rows.depth, 0, part, scratch);
            first += unfit.count;
        }
    }
}

}  // namespace ingot::INGOT_ISA
