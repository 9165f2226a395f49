// The inner loop of integer products. It is not inlined, so all layers of a model share a few copies of it.
#pragma once

#include "kernels/byte_products.h"
#include "kernels/integer_layout.h"

namespace ingot::INGOT_ISA {

/// Where the runs of a pixel's window lie, from its first byte: a grid of `rows` by `columns`.
struct Runs {
    i64 rows;
    i64 row_stride;
    i64 columns;
    i64 column_stride;
    i64 bytes;

    i64 panel_bytes() const { return rows * columns * bytes * kPanelFilters; }
};

struct FilterBlock {
    Runs runs;
    const i8* weights;
    const i32* start;  // what each filter's sum starts from
    const i8* ahead;   // the weights to prefetch next; never read
    i64 ahead_step;
};

/// Adds one quad of each pixel to its row of sums.
template <ByteProduct How, int Rows, int Vectors>
INGOT_INLINE void multiply_quad(Ints (&sums)[Rows][Vectors], const u8* const (&pixels)[Rows], i64 offset,
                                const i8* weights, i64 panel_bytes) {
    Ints filters[Vectors];
#pragma GCC unroll 4
    for (int vector = 0; vector < Vectors; ++vector) {
        const i64 filter = i64{vector} * kLanes;
        __builtin_memcpy(&filters[vector],
                         weights + filter / kPanelFilters * panel_bytes + filter % kPanelFilters * kQuadBytes,
                         sizeof(Ints));
    }
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
        i32 quad = 0;
        __builtin_memcpy(&quad, pixels[row] + offset, sizeof(quad));
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector) {
            sums[row][vector] = add_products<How>(sums[row][vector], splat(quad), filters[vector]);
        }
    }
}

template <ByteProduct How, int Rows, int Vectors, int Filters>
INGOT_INLINE void multiply_integer_tile(FilterBlock& block, const u8* const* windows, i64 filter, i32* results) {
    const u8* pixels[Rows];
    Ints sums[Rows][Vectors];
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
        pixels[row] = windows[row];
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector) {
            sums[row][vector] = load(AllLanes{}, block.start + filter + vector * kLanes);
        }
    }
    const Runs& runs = block.runs;
    const i64 panel_bytes = runs.panel_bytes();
    const i8* weights = block.weights + filter / kPanelFilters * panel_bytes + filter % kPanelFilters * kQuadBytes;
    const i8* ahead = block.ahead;
    // One loop over the runs, and none that may be empty: otherwise the sums do not stay in their registers.
    i64 first = 0;
    i64 column = 0;
    i64 runs_left = runs.rows * runs.columns;
    do {
        i64 offset = first + column * runs.column_stride;
        const i64 last = offset + runs.bytes;
#pragma GCC unroll 1
        do {
            __builtin_prefetch(ahead, 0, 2);
            ahead += block.ahead_step;
            multiply_quad<How>(sums, pixels, offset, weights, panel_bytes);
            weights += kPanelFilters * kQuadBytes;
            offset += kQuadBytes;
        } while (offset != last);
        const bool row_ends = ++column == runs.columns;
        first += row_ends ? runs.row_stride : 0;
        column = row_ends ? 0 : column;
    } while (--runs_left != 0);
    block.ahead = ahead;
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector) {
            store(AllLanes{}, results + row * Filters + filter + vector * kLanes, sums[row][vector]);
        }
    }
}

constexpr int integer_tile_rows(ByteProduct how) { return how == ByteProduct::kDot ? 6 : 4; }

constexpr int integer_tile_vectors(int filters) {
#ifdef __aarch64__
    return 4;
#else
    return kLanes == 16 ? filters / kLanes : 2;  // 32 registers or 16
#endif
}

/// Writes `Filters` sums for each of `count` windows. If that is odd, one more window is read and one more row written.
template <ByteProduct How, int Filters>
[[gnu::noinline]] void multiply_chunk(FilterBlock& block, const u8* const* windows, i64 count, i32* sums) {
    constexpr int kRows = integer_tile_rows(How);
    constexpr int kVectors = integer_tile_vectors(Filters);
    for (i64 filter = 0; filter < Filters; filter += kVectors * kLanes) {
        for (i64 row = 0; row < count; row += kRows) {
            if (count - row <= 2) {
                multiply_integer_tile<How, 2, kVectors, Filters>(block, windows + row, filter, sums + row * Filters);
            } else if (kRows == 4 || count - row <= 4) {
                multiply_integer_tile<How, 4, kVectors, Filters>(block, windows + row, filter, sums + row * Filters);
            } else if constexpr (kRows > 4) {
                multiply_integer_tile<How, kRows, kVectors, Filters>(block, windows + row, filter,
                                                                     sums + row * Filters);
            }
        }
    }
}

}  // namespace ingot::INGOT_ISA
