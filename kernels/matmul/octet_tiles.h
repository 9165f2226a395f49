// The block product of bytes on 64-bit Arm, with its dot product or its matrix instruction.
//
// A block's rows are prepared once: gathered, made signed, and zipped in pairs. That leaves the dot product's loop
// nothing but loads and products. The matrix instruction also needs the panels' words zipped, so a tile is tall and
// narrow: each zip then serves six products.
#pragma once

#include "kernels/matmul/prepared.h"
#include "kernels/simd/byte_octets.h"

namespace ingot::INGOT_ISA {

struct OctetProblem {
    const i32* pairs;  // of rows
    i64 pair_words;
    const i32* panels;
    i64 lines;         // if they are odd, one more is read, and multiplied by zeros
    const i32* start;  // what each column's sum starts from
};

template <class Words>
INGOT_INLINE Words made_signed(const u8* pixels) {
    Words words;
    __builtin_memcpy(&words, pixels, sizeof(words));
    return words ^ static_cast<i32>(0x80808080U);
}

inline void prepare_pair(const Rows<u8>& rows, const u8* upper, const u8* lower, i32* to) {
    constexpr i64 kVectorBytes = sizeof(Ints);
    const i64 run_bytes = ceil_div(rows.depth, kQuadBytes) * kQuadBytes;
    bool is_inside_octet = false;
    for (i64 tap = 0; tap < rows.taps; ++tap) {
        const i64 end = rows.offsets[tap] + run_bytes;
        for (i64 at = rows.offsets[tap]; at < end; at += kQuadBytes) {
            for (; !is_inside_octet && at + kVectorBytes <= end; at += kVectorBytes, to += 2 * kLanes) {
                Ints both[] = {made_signed<Ints>(upper + at), made_signed<Ints>(lower + at)};
                zip<2>(both[0], both[1]);
                __builtin_memcpy(to, both, sizeof(both));
            }
            if (at < end) {
                to[0] = made_signed<i32>(upper + at);
                to[2] = made_signed<i32>(lower + at);
                to += is_inside_octet ? 3 : 1;
                is_inside_octet = !is_inside_octet;
            }
        }
    }
    if (is_inside_octet) {
        to[0] = to[2] = 0;
    }
}

/// So many pairs of rows times all the columns.
template <ByteProduct How, int Pairs>
void multiply_pairs_of_rows(const OctetProblem problem, i64 columns, i32* results) {
    constexpr int kVectors = Pairs > 2 ? 2 : 4;
    using Lines = Octet<How, kVectors>;
    for (i64 column = 0; column < columns; column += kVectors * kLanes) {
        Ints sums[2 * Pairs][kVectors];
        unrolled<2 * Pairs * kVectors>([&](int at) INGOT_INLINE_LAMBDA {
            sums[at / kVectors][at % kVectors] = load(AllLanes{}, problem.start + column + at % kVectors * kLanes);
        });
        unrolled<Pairs>([&](int pair) INGOT_INLINE_LAMBDA { Lines::reorder(sums[2 * pair], sums[2 * pair + 1]); });
        const i32* panel = problem.panels + (column & -kPanelWidth) * problem.lines + (column & (kPanelWidth - 1));
        const i32* const end = panel + problem.lines * kPanelWidth;
        const i32* rows = problem.pairs;
#pragma nounroll
        do {
            Lines octet;
            unrolled<2 * kVectors>([&](int at) INGOT_INLINE_LAMBDA {
                octet.lines[at / kVectors][at % kVectors] =
                    load(AllLanes{}, panel + at / kVectors * kPanelWidth + at % kVectors * kLanes);
            });
            octet.arrange();
            unrolled<Pairs>([&](int pair) INGOT_INLINE_LAMBDA {
                octet.add_to(sums[2 * pair], sums[2 * pair + 1], load(AllLanes{}, rows + pair * problem.pair_words));
            });
            rows += kLanes;
        } while ((panel += 2 * kPanelWidth) < end);
        unrolled<Pairs>([&](int pair) INGOT_INLINE_LAMBDA { Lines::reorder(sums[2 * pair], sums[2 * pair + 1]); });
        unrolled<2 * Pairs * kVectors>([&](int at) INGOT_INLINE_LAMBDA {
            store(AllLanes{}, results + at / kVectors * kGroupWidth + column + at % kVectors * kLanes,
                  sums[at / kVectors][at % kVectors]);
        });
    }
}

/// `start` must take out what making the rows signed does to the sums.
template <ByteProduct How>
void multiply_in_octets(const Rows<u8>& rows, const Weights<u8>& weights, const i32* start, Patch<i32> patch,
                        const Destination<i32>& destination) {
    constexpr decltype(&multiply_pairs_of_rows<How, 1>) kTiles[] = {
        multiply_pairs_of_rows<How, 1>, multiply_pairs_of_rows<How, 2>, multiply_pairs_of_rows<How, 3>,
        multiply_pairs_of_rows<How, 4>, multiply_pairs_of_rows<How, 5>, multiply_pairs_of_rows<How, 6>};
    constexpr i64 kTileRows = 2 * sizeof(kTiles) / sizeof(kTiles[0]);
    const i64 lines = rows.taps * ceil_div(rows.depth, kQuadBytes);
    const i64 row_bytes = prepared_row_bytes(lines * kQuadBytes);
    for (i64 row = 0; row < rows.count; row += patch.rows, patch.row += patch.rows) {
        patch.rows = min(kTileRows, rows.count - row);
        for (i64 upper = row; upper < row + patch.rows && !rows.is_prepared; upper += 2) {
            prepare_pair(rows, rows.starts[upper], rows.starts[min(upper + 1, rows.count - 1)],
                         weights.prepared->row<i32>(upper, row_bytes));
        }
        destination.prefetch(patch);
        kTiles[(patch.rows - 1) / 2]({.pairs = weights.prepared->row<i32>(row, row_bytes),
                                      .pair_words = 2 * row_bytes / kQuadBytes,
                                      .panels = reinterpret_cast<const i32*>(weights.data),
                                      .lines = lines,
                                      .start = start},
                                     patch.columns, const_cast<i32*>(patch.sums));
        destination.write(patch);
    }
}

}  // namespace ingot::INGOT_ISA
