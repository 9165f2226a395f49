// One row times weights that stay in the cache, as in each step of a recurrent layer. Finding its way through the block
// product would take as long as the sums, so the sizes and the epilogue are part of the code.
#pragma once

#include "contract/task.h"
#include "kernels/math/scalar.h"
#include "kernels/matmul/tile.h"

namespace ingot::INGOT_ISA {

constexpr i64 kRowUnitColumns = kMostTilePanels * kPanelWidth;

/// Stores the sums of `Panels` panels, as many at a time as keep the multipliers busy.
template <i64 Panels, i64 Depth>
INGOT_INLINE void multiply_row_by_panels(const float* row, const float* weights, float* sums) {
    constexpr int kTogether = static_cast<int>(min(Panels, 8 / kVectorsPerPanel));
    const float* const rows[] = {row};
    Tile<1, kTogether> tile;
#pragma unroll 2
    for (i64 step = 0; step < Depth; ++step) {
        tile.add(rows, step, weights + (step * kPanelWidth), Depth * kPanelWidth);
    }
    store_tile(tile.sums, sums, 0);
    if constexpr (Panels > kTogether) {
        multiply_row_by_panels<Panels - kTogether, Depth>(row, weights + (kTogether * Depth * kPanelWidth),
                                                          sums + (kTogether * kPanelWidth));
    }
}

/// A unit of work is `kRowUnitColumns` columns. `finish(lanes, 0, column, sums)` gives what is stored.
template <i64 Depth, i64 Columns, class Finish>
INGOT_INLINE void multiply_row(const float* row, const float* weights, float* result, Finish finish, i64 begin,
                               i64 end) {
    constexpr i64 kLastPanels = ceil_div(((Columns - 1) % kRowUnitColumns) + 1, kPanelWidth);
    for (i64 first = begin * kRowUnitColumns; first < end * kRowUnitColumns; first += kRowUnitColumns) {
        alignas(64) float sums[kRowUnitColumns];
        if (kLastPanels == kMostTilePanels || first + kRowUnitColumns < Columns) {
            multiply_row_by_panels<kMostTilePanels, Depth>(row, weights + (first * Depth), sums);
        } else {
            multiply_row_by_panels<kLastPanels, Depth>(row, weights + (first * Depth), sums);
        }
        for_each_vector(first, min(first + kRowUnitColumns, Columns), [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
            store(lanes, result + column, finish(lanes, 0, column, load(AllLanes{}, sums + (column - first))));
        });
    }
}

}  // namespace ingot::INGOT_ISA
