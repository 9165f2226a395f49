// A pass: register tiles, one below the other, over some of a block's depth. The engines whose sums end as floats share
// how tiles are chosen, what is prefetched and when the epilogue runs. Each brings its own tiles.
#pragma once

#include "kernels/matmul/product.h"

namespace ingot::INGOT_ISA {

/// What makes floats of integer sums. Each stretch of so many lines has a unit for each row and for each column.
struct Units {
    i64 lines = 0;
    const float* of_rows = nullptr;  // `[row][stretch]`; null leaves the sums' bits as they are
    i64 row_stride = 0;
    const float* of_columns = nullptr;  // `[panel][stretch][16]`
    i64 panel_stride = 0;
};

/// Some runs of the rows, times the matching part of the panels.
struct Pass {
    const float* const* starts;
    const i64* offsets;
    i64 taps;
    i64 first;  // within each run
    i64 last;
    const float* weights;
    i64 panel_stride;
    i64 sums_stride;
    bool resumes = false;
    Units units = {};
};

INGOT_INLINE Pass whole_pass(const Rows<float>& rows, const float* weights, const Patch<float>& patch) {
    return {.starts = rows.starts,
            .offsets = rows.offsets,
            .taps = rows.taps,
            .first = 0,
            .last = rows.depth,
            .weights = weights,
            .panel_stride = rows.taps * rows.depth * kPanelWidth,
            .sums_stride = patch.sums_stride};
}

struct Prefetch {
    const char* address;
    i64 step;        // bytes for each step along the depth
    i64 second = 0;  // from the address to a second stream. Tiles of one panel may do without.
    ColdRows result;
};

/// The steps between the prefetches of a tile's rows of the result. Asked for all at once, they would fill the queue of
/// cache misses and stall the loads. 0 for a tile so shallow that cutting up its loop would cost more.
template <int Height>
INGOT_INLINE i64 result_spacing(i64 steps) {
    constexpr i64 kWidestSpacing = 8;
    constexpr i64 kNarrowestSpacing = 4;
    return steps > kNarrowestSpacing * Height ? min(kWidestSpacing, natural_div(steps - 1, Height)) : 0;
}

template <int Height, int Vectors>
INGOT_INLINE void deliver_tile(Floats (&tile)[Height][Vectors], float* sums, i64 stride, Outlet& outlet) {
    if (outlet.plain.applies) {
        outlet.append(tile);
    } else {
        store_tile(tile, sums, stride);
    }
}

/// Multiplies `count` tiles. They go to the outlet if its epilogue applies, and otherwise to `sums`.
using TileFunction = void (*)(const Pass& pass, const float* const* starts, float* sums, i64 count, Prefetch& prefetch,
                              Outlet& outlet);

/// By the number of panels, where none stands for half of one, and the height less one.
struct TileTable {
    TileFunction functions[kMostTilePanels + 1][kMostTileRows] = {};

    template <class Tiles, int Entry = 0>
    constexpr TileTable& filled() {
        constexpr int kPanels = Entry / kMostTileRows;
        constexpr int kHeight = Entry % kMostTileRows + 1;
        if constexpr (kHeight <= tile_rows(kPanels) && (kPanels > 0 || Tiles::kHasHalfPanels)) {
            functions[kPanels][kHeight - 1] = Tiles::template multiply<kHeight, kPanels>;
        }
        if constexpr (Entry + 1 < (kMostTilePanels + 1) * kMostTileRows) {
            filled<Tiles, Entry + 1>();
        }
        return *this;
    }
};

template <class Tiles>
constexpr TileTable kTilesOf = TileTable().filled<Tiles>();

constexpr int kTileHeights[] = {tile_rows(0), tile_rows(1), tile_rows(2), tile_rows(3), tile_rows(4)};

/// Runs one pass over all rows, in tiles of nearly equal height so that no tile is a slow remainder.
void run_pass(const TileTable& table, const Pass& pass, const Rows<float>& rows, Patch<float> patch, bool keep_sums,
              const Destination<float>* destination, const float* upcoming);

/// Calls `body(part, skipped_columns)` for as many panels of the patch at a time as a tile holds. Few rows leave
/// registers for more.
template <class Body>
INGOT_INLINE void for_each_tile_width(const Rows<float>& rows, const Patch<float>& patch, Body body) {
    i64 panels = kMostTilePanels;
    while (panels > kTilePanels && kTileHeights[panels] < rows.count) {
        --panels;
    }
    for (i64 column = 0; column < patch.columns; column += panels * kPanelWidth) {
        Patch<float> part = patch;
        part.sums += column;
        part.column += column;
        part.columns = min(panels * kPanelWidth, patch.columns - column);
        body(part, column);
    }
}

}  // namespace ingot::INGOT_ISA
