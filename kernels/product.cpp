#include "kernels/product.h"

#include "kernels/tile.h"

namespace ingot::INGOT_ISA {
namespace {

// This much of a group's weights stays in the second-level cache while the tiles of a block go by.
constexpr i64 kDeepestPass = 1024;

/// Some runs of the rows, times the matching part of the panels.
struct Pass {
    const i64* offsets;
    i64 taps;
    i64 first;  // within each run
    i64 last;
    const float* weights;
    i64 panel_stride;
    i64 sums_stride;
    bool resumes;
};

struct Prefetch {
    const char* address;
    i64 step;  // bytes for each step along the depth
};

template <int Height, int Panels>
void multiply_tile(const Pass& pass, const float* const* starts, float* sums, Prefetch prefetch) {
    Tile<Height, Panels> tile;
    const float* rows[Height];
    for (int row = 0; row < Height; ++row) {
        rows[row] = starts[row];
    }
    const i64 sums_stride = pass.sums_stride;
    if (pass.resumes) {
        tile.for_each(
            [&](int row, int column, Floats& sum) { sum = load(AllLanes{}, sums + row * sums_stride + column); });
    }
    const float* weights = pass.weights;
    const i64 panel_stride = pass.panel_stride;
    i64 tap = 0;
    do {
        i64 offset = pass.offsets[tap] + pass.first;
        const i64 end = pass.offsets[tap] + pass.last;
#pragma nounroll
        do {
            __builtin_prefetch(prefetch.address, 0, 2);
            prefetch.address += prefetch.step;
            tile.add(rows, offset, weights, panel_stride);
            weights += kPanelWidth;
        } while (++offset != end);
    } while (++tap != pass.taps);
    tile.for_each([&](int row, int column, Floats& sum) { store(AllLanes{}, sums + row * sums_stride + column, sum); });
}

using TileFunction = void (*)(const Pass&, const float* const*, float*, Prefetch);

struct TileTable {
    TileFunction functions[kMostTilePanels][kMostTileRows] = {};
    int heights[kMostTilePanels] = {};

    template <int Entry = 0>
    constexpr TileTable& filled() {
        constexpr int kPanels = Entry / kMostTileRows + 1;
        constexpr int kHeight = Entry % kMostTileRows + 1;
        if constexpr (kHeight <= tile_rows(kPanels)) {
            functions[kPanels - 1][kHeight - 1] = multiply_tile<kHeight, kPanels>;
            heights[kPanels - 1] = kHeight;
        }
        if constexpr (Entry + 1 < kMostTilePanels * kMostTileRows) {
            filled<Entry + 1>();
        }
        return *this;
    }
};

constexpr TileTable kTiles = TileTable().filled();

/// Few rows leave registers for more panels.
int panels_at_once(i64 rows) {
    int panels = kMostTilePanels;
    while (panels > kTilePanels && kTiles.heights[panels - 1] < rows) {
        --panels;
    }
    return panels;
}

/// Small divisions are quicker in 32 bits.
INGOT_INLINE u32 quotient(i64 a, i64 b) { return static_cast<u32>(a) / static_cast<u32>(b); }

/// Runs one pass over all rows, in tiles of nearly equal height so that no tile is a slow remainder.
void run_pass(const Pass& pass, const Rows& rows, Patch patch, bool keep_sums, const Destination* destination,
              const float* upcoming) {
    const i64 panels = ceil_div(patch.columns, kPanelWidth);
    const i64 tiles = quotient(rows.count + kTiles.heights[panels - 1] - 1, kTiles.heights[panels - 1]);
    const i64 short_height = quotient(rows.count, tiles);
    const i64 tall_tiles = rows.count - short_height * tiles;

    // The tiles share out the upcoming weights, so that these arrive at an even rate.
    constexpr i64 kLine = 64;
    const i64 tiles_per_panel = max(1, min(quotient(tiles, panels), 16));
    const i64 step = quotient(kLine + tiles_per_panel - 1, tiles_per_panel);
    const i64 slice = step * pass.taps * (pass.last - pass.first);
    i64 panel = 0;
    i64 slices_done = 0;

    const float* const* starts = rows.starts;
    for (i64 tile = 0; tile < tiles; ++tile) {
        patch.rows = short_height + (tile < tall_tiles ? 1 : 0);
        const char* ahead = reinterpret_cast<const char*>(upcoming + panel * pass.panel_stride) + slices_done * slice;
        const Prefetch prefetch =
            panel < panels ? Prefetch{ahead, step} : Prefetch{reinterpret_cast<const char*>(&pass), 0};
        if (++slices_done == tiles_per_panel) {
            slices_done = 0;
            ++panel;
        }
        kTiles.functions[panels - 1][patch.rows - 1](pass, starts, const_cast<float*>(patch.sums), prefetch);
        if (destination != nullptr) {
            destination->write(patch);
        }
        starts += patch.rows;
        patch.row += patch.rows;
        patch.sums += keep_sums ? patch.rows * patch.sums_stride : 0;
    }
}

void multiply_panels(const Rows& rows, const float* weights, const Patch& patch, const Destination* destination) {
    const i64 panels = ceil_div(patch.columns, kPanelWidth);
    const i64 panel_stride = rows.taps * rows.depth * kPanelWidth;
    const float* next_panels = weights + panels * panel_stride;
    Pass pass{.offsets = rows.offsets,
              .taps = rows.taps,
              .first = 0,
              .last = rows.depth,
              .weights = weights,
              .panel_stride = panel_stride,
              .sums_stride = patch.sums_stride,
              .resumes = false};
    if (rows.taps * rows.depth * panels <= kDeepestPass * kMostTilePanels || rows.count <= kTiles.heights[panels - 1]) {
        run_pass(pass, rows, patch, destination == nullptr, destination, next_panels);
        return;
    }
    const i64 tap_step = max(1, kDeepestPass / rows.depth);
    const i64 depth_step = ceil_div(rows.depth, ceil_div(rows.depth, kDeepestPass));
    for (i64 tap = 0; tap < rows.taps; tap += tap_step) {
        pass.offsets = rows.offsets + tap;
        pass.taps = min(tap_step, rows.taps - tap);
        for (pass.first = 0; pass.first < rows.depth; pass.first = pass.last) {
            pass.last = min(pass.first + depth_step, rows.depth);
            const float* following = pass.weights + pass.taps * (pass.last - pass.first) * kPanelWidth;
            const bool complete = following == weights + panel_stride;
            run_pass(pass, rows, patch, true, complete ? destination : nullptr, complete ? next_panels : following);
            pass.weights = following;
            pass.resumes = true;
        }
    }
}

}  // namespace

void multiply_group(const Rows& rows, const float* weights, const Patch& patch, const Destination* destination) {
    const i64 width = panels_at_once(rows.count) * kPanelWidth;
    for (i64 column = 0; column < patch.columns; column += width) {
        Patch part = patch;
        part.sums += column;
        part.column += column;
        part.columns = min(width, patch.columns - column);
        multiply_panels(rows, weights + column * rows.taps * rows.depth, part, destination);
    }
}

void multiply_block(const Rows& rows, i64 first_row, const float* weights, i64 first, i64 last, i64 group, float* sums,
                    const Destination& destination) {
    for (i64 column = first; column < last && rows.count > 0; column += group) {
        const Patch patch{.sums = sums,
                          .sums_stride = blocking::kGroupWidth,
                          .row = first_row,
                          .rows = rows.count,
                          .column = destination.first_column + column,
                          .columns = min(group, last - column)};
        if (rows.depth > 0) {
            multiply_group(rows, weights + column * rows.taps * rows.depth, patch, &destination);
        } else {
            __builtin_memset(sums, 0, rows.count * blocking::kGroupWidth * sizeof(float));
            destination.write(patch);
        }
    }
}

void multiply(const Product& product, const Destination& destination, const Task& task, i64 begin, i64 end) {
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    const Partition& partition = product.partition;
    partition.for_each_block(begin, end, product.columns, [&](i64 block, i64 first, i64 last) {
        const i64 row = partition.first_row(block, product.rows);
        const i64 offset = 0;
        const Rows rows{.starts = scratch.starts,
                        .count = partition.first_row(block + 1, product.rows) - row,
                        .offsets = &offset,
                        .taps = 1,
                        .depth = product.depth};
        for (i64 index = 0; index < rows.count; ++index) {
            scratch.starts[index] = product.left + (row + index) * product.row_stride;
        }
        multiply_block(rows, destination.first_row + row, product.weights, first, last, partition.group, scratch.sums,
                       destination);
    });
}

}  // namespace ingot::INGOT_ISA
