// Register tiles for words that hold two steps of the depth.
#pragma once

#include "kernels/matmul/passes.h"
#include "kernels/simd/short_products.h"

namespace ingot::INGOT_ISA {

INGOT_INLINE const i32* as_words(const float* address) { return reinterpret_cast<const i32*>(address); }

/// One step: adds `word_of(row)` times `line_of(vector)` to each sum.
template <WordProduct* Add, int Height, int Vectors, class WordOf, class LineOf>
INGOT_INLINE void add_words(Ints (&sums)[Height][Vectors], WordOf word_of, LineOf line_of) {
    Ints line[Vectors];
    unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA { line[vector] = line_of(vector); });
    unrolled<Height>([&](int row) INGOT_INLINE_LAMBDA {
        add_to_row<Add>(sums[row], splat(word_of(row)), line);
    });
}

template <WordProduct* Add>
struct WordTiles {
    static constexpr bool kHasHalfPanels = false;

    template <int Height, int Panels>
    static void multiply(const Pass& pass, const float* const* starts, float* sums, i64 count, Prefetch& prefetch,
                         Outlet& outlet) {
        constexpr int kVectors = Panels * kVectorsPerPanel;
        const Units& units = pass.units;
        do {
            Floats finished[Height][kVectors];
            for (i64 first = 0, stretch = 0; first < pass.last; first += units.lines, ++stretch) {
                Ints tile[Height][kVectors] = {};
                add_lines(tile, pass, starts, first, min(first + units.lines, pass.last), prefetch);
                if (units.of_rows == nullptr) {
                    for_each_sum(finished, [&](i64 row, i64 at, Floats& sum)
                                               INGOT_INLINE_LAMBDA { sum = bit_cast<Floats>(tile[row][at / kLanes]); });
                    break;
                }
                const float* of_rows = units.of_rows + (starts - pass.starts) * units.row_stride + stretch;
                const float* of_columns = units.of_columns + stretch * kPanelWidth;
                for_each_sum(finished, [&](i64 row, i64 at, Floats& sum) INGOT_INLINE_LAMBDA {
                    sum = convert<float>(tile[row][at / kLanes]) * of_rows[row * units.row_stride] *
                          load(AllLanes{}, of_columns + at / kPanelWidth * units.panel_stride + at % kPanelWidth);
                });
                if (first > 0 || pass.resumes) {
                    for_each_sum(finished, [&](i64 row, i64 at, Floats& sum) INGOT_INLINE_LAMBDA {
                        sum += load(AllLanes{}, sums + row * pass.sums_stride + at);
                    });
                }
                if (first + units.lines >= pass.last) {
                    break;
                }
                store_tile(finished, sums, pass.sums_stride);
            }
            deliver_tile(finished, sums, pass.sums_stride, outlet);
            starts += Height;
            sums += Height * pass.sums_stride;
        } while (--count > 0);
    }

private:
    template <int Height, int Vectors>
    INGOT_INLINE static void add_lines(Ints (&tile)[Height][Vectors], const Pass& pass, const float* const* starts,
                                       i64 first, i64 last, Prefetch& prefetch) {
        const i32* rows[Height];
        unrolled<Height>([&](int row) INGOT_INLINE_LAMBDA { rows[row] = as_words(starts[row]) + *pass.offsets; });
        const i32* weights = as_words(pass.weights) + first * kPanelWidth;
        const char* ahead = prefetch.address;
        // One loop serves with and without rows of the result to fetch. A second copy would shuffle the sums through
        // memory.
        const i64 spacing = result_spacing<Height>(last - first);
        i64 cold = first == 0 ? min(Height, prefetch.result.count) : 0;
        do {
            i64 end = last;
            if (cold > 0) {
                prefetch.result.prefetch_row(Vectors / kVectorsPerPanel * kCacheLine);
                end = --cold > 0 ? first + max(spacing, 1) : last;
            }
#pragma nounroll
            do {
                __builtin_prefetch(ahead, 0, 2);
                if (Vectors > kVectorsPerPanel || Height < tile_rows(1)) {
                    __builtin_prefetch(ahead + prefetch.second, 0, 2);
                }
                ahead += prefetch.step;
                add_words<Add>(
                    tile, [&](int row) INGOT_INLINE_LAMBDA { return rows[row][first]; },
                    [&](int vector) INGOT_INLINE_LAMBDA {
                        return load(AllLanes{}, weights + vector / kVectorsPerPanel * pass.panel_stride +
                                                    vector % kVectorsPerPanel * kLanes);
                    });
                weights += kPanelWidth;
            } while (++first != end);
        } while (first != last);
        prefetch.address = ahead;
    }
};

/// `rows` and `panels` are words. Without a destination the sums stay in the patch, and with `resumes` they are added
/// to it. The panels that follow in memory are prefetched.
inline void multiply_words(const TileTable& tiles, const Rows<float>& rows, const void* panels, const Units& units,
                           bool resumes, const Patch<float>& patch, const Destination<float>* destination) {
    for_each_tile_width(rows, patch, [&](const Patch<float>& part, i64 column) {
        Pass pass = whole_pass(rows, static_cast<const float*>(panels) + column * rows.depth, part);
        pass.resumes = resumes;
        pass.units = units;
        pass.units.of_columns += column / kPanelWidth * units.panel_stride;
        run_pass(tiles, pass, rows, part, destination == nullptr, destination,
                 pass.weights + ceil_div(part.columns, kPanelWidth) * pass.panel_stride);
    });
}

}  // namespace ingot::INGOT_ISA
