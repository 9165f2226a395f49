// Register tiles for words that hold two steps of the depth.
#pragma once

#include "kernels/matmul/passes.h"
#include "kernels/simd/short_products.h"

namespace ingot::INGOT_ISA {

/// For each turn of a tile's loop. Beside AVX2's twelve sums, the loop's own instructions take time.
constexpr int kLinesTogether = kLanes == 8 ? 2 : 1;

INGOT_INLINE const i32* as_words(const void* address) { return static_cast<const i32*>(address); }
INGOT_INLINE const char* as_bytes(const void* address) { return static_cast<const char*>(address); }

/// One step: adds `word_of(row)` times `line_of(vector)` to each sum.
template <WordProduct* Add, int Height, int Vectors, class WordOf, class LineOf>
INGOT_INLINE void add_words(Ints (&sums)[Height][Vectors], WordOf word_of, LineOf line_of) {
    Ints line[Vectors];
    unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA { line[vector] = line_of(vector); });
    unrolled<Height>([&](int row) INGOT_INLINE_LAMBDA { add_to_row<Add>(sums[row], splat(word_of(row)), line); });
    unrolled<Height * Vectors>([&](int at) INGOT_INLINE_LAMBDA { keep_in_register(sums[at / Vectors][at % Vectors]); });
}

/// The rows must lie evenly spaced.
template <WordProduct* Add>
struct WordTiles {
    static constexpr bool kHasHalfPanels = false;

    template <int Height, int Panels>
    static void multiply(const Pass& pass, const float* const* starts, float* sums, i64 count, Prefetch& prefetch,
                         Outlet& outlet) {
        constexpr int kVectors = Panels * kVectorsPerPanel;
        const Units& units = pass.units;
        const i64 stride = Height > 1 ? starts[1] - starts[0] : 0;
        const i32* top = as_words(*starts) + *pass.offsets;
        i64 row_units = (starts - pass.starts) * units.row_stride;
        do {
            Floats finished[Height][kVectors];
            for (i64 first = 0, stretch = 0;; first += units.lines, ++stretch) {
                Ints tile[Height][kVectors] = {};
                add_lines(tile, pass, top, stride, first, min(first + units.lines, pass.last), prefetch);
                if (units.of_rows == nullptr) {
                    for_each_sum(finished, [&](i64 row, i64 at, Floats& sum)
                                               INGOT_INLINE_LAMBDA { sum = bit_cast<Floats>(tile[row][at / kLanes]); });
                    break;
                }
                const float* of_rows = units.of_rows + row_units + stretch;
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
            top += Height * stride;
            row_units += Height * units.row_stride;
            sums += Height * pass.sums_stride;
        } while (--count > 0);
    }

private:
    template <int Height, int Vectors>
    INGOT_INLINE static void add_lines(Ints (&tile)[Height][Vectors], const Pass& pass, const i32* top, i64 stride,
                                       i64 first, i64 last, Prefetch& prefetch) {
        constexpr bool kIsTall = Height > 3;  // a lower tile waits for its weights, and not for its instructions
        constexpr int kTogether = kIsTall ? kLinesTogether : 1;
        constexpr int kPace = Height > 4 ? 8 : 4;  // at least the height, and a factor that an address can hold
        // One count of bytes, which rises to zero, serves all rows.
        i64 offset = (first - last) * kQuadBytes;
        const char* ends[Height];
        unrolled<Height>([&](int row) INGOT_INLINE_LAMBDA { ends[row] = as_bytes(top + row * stride + last); });
        const char* next_tile = as_bytes(top + Height * (stride + first)) - offset * kPace;
        const i32* weights = as_words(pass.weights) + first * kPanelWidth;
        const auto add_line = [&](int line) INGOT_INLINE_LAMBDA {
            add_words<Add>(
                tile, [&](int row) INGOT_INLINE_LAMBDA { return as_words(ends[row] + offset)[line]; },
                [&](int vector) INGOT_INLINE_LAMBDA {
                    return load(AllLanes{}, weights + line * kPanelWidth + vector % kVectorsPerPanel * kLanes +
                                                vector / kVectorsPerPanel * pass.panel_stride);
                });
        };
        if ((last - first) % kTogether != 0) {
            add_line(0);
            weights += kPanelWidth;
            offset += kQuadBytes;
        }
        const char* ahead = prefetch.address;
        const i64 step = prefetch.step * kTogether;
        const i64 second = prefetch.second;
        // One loop serves with and without rows of the result to fetch. A second copy would shuffle the sums through
        // memory.
        for (i64 cold = first == 0 ? min(Height, prefetch.result.count) : 0; offset != 0;) {
            i64 end = 0;
            if (cold > 0) {
                prefetch.result.prefetch_row(Vectors / kVectorsPerPanel * kCacheLine);
                const i64 spacing = max(result_spacing<Height>(last) / kTogether, 1) * kTogether;
                end = --cold > 0 ? min(offset + spacing * kQuadBytes, 0) : 0;
            }
#pragma nounroll
            do {
                if constexpr (kTogether > 1) {
                    __asm__("" : "+r"(offset));  // or Clang makes new pointers for each run of this loop
                }
                __builtin_prefetch(ahead, 0, 2);
                if (Vectors > kVectorsPerPanel || Height < tile_rows(1)) {
                    __builtin_prefetch(ahead + second, 0, 2);
                }
                ahead += step;
                if (kIsTall) {
                    __builtin_prefetch(next_tile + offset * kPace);
                }
                unrolled<kTogether>(add_line);
                weights += kTogether * kPanelWidth;
            } while ((offset += kTogether * kQuadBytes) != end);
        }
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
