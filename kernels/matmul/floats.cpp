// The engine for float32: passes of register tiles over a block.
#include "kernels/matmul/floats.h"

#include "kernels/matmul/tile.h"

namespace ingot::INGOT_ISA {
namespace {

// This much of a group's weights stays in the second-level cache while the tiles of a block go by.
constexpr i64 kDeepestPass = 1024;
constexpr i64 kShallowTile = 128;  // depth times panels
constexpr i64 kTilesTogether = 4;
constexpr i64 kFewTiles = 2;
constexpr i64 kLinesAhead = 32;
constexpr i64 kWidestSpacing = 8;  // steps between the prefetches of two rows of the result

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
    i64 step;        // bytes for each step along the depth
    i64 second = 0;  // from the address to a second stream. Tiles of one panel may do without.
    ColdRows result;
};

/// Multiplies `count` tiles, one below the other. They go to the outlet if its epilogue applies, and otherwise to
/// `sums`.
template <int Height, int Panels>
void multiply_tiles(const Pass& pass, const float* const* starts, float* sums, i64 count, Prefetch& prefetch,
                    Outlet& outlet) {
    const char* ahead = prefetch.address;
    do {
        Tile<Height, Panels> tile;
        const float* rows[Height];
        for (int row = 0; row < Height; ++row) {
            rows[row] = starts[row];
        }
        if (pass.resumes) {
            tile.for_each([&](i64 row, i64 column, Floats& sum) {
                sum = load(AllLanes{}, sums + row * pass.sums_stride + column);
            });
        }
        const float* weights = pass.weights;
        const auto add_steps = [&](i64 offset, i64 end, bool two_streams = Panels > 1) INGOT_INLINE_LAMBDA {
#pragma nounroll
            do {
                __builtin_prefetch(ahead, 0, 2);
                if (two_streams) {
                    __builtin_prefetch(ahead + prefetch.second, 0, 2);
                }
                ahead += prefetch.step;
                tile.add(rows, offset, weights, pass.panel_stride);
                weights += kPanelWidth;
            } while (++offset != end);
        };
        const i64* tap = pass.offsets;
        const i64* last_tap = tap + pass.taps;
        i64 first = pass.first;
        // Asked for all at once, the result's lines would fill the queue of cache misses and stall the loads.
        const i64 spacing = min(kWidestSpacing, natural_div(pass.last - first - 1, Height));
        if (prefetch.result.count > 0) {
#pragma nounroll
            for (i64 row = min(Height, prefetch.result.count); row > 0; --row) {
                prefetch.result.prefetch_row(max(Panels, 1) * kCacheLine);
                if (spacing > 0) {
                    add_steps(*tap + first, *tap + first + spacing);
                    first += spacing;
                }
            }
        }
        if (pass.last == 1) {
#pragma nounroll
            do {
                tile.add(rows, *tap, weights, pass.panel_stride);
                weights += kPanelWidth;
            } while (++tap != last_tap);
        }
        if (Panels <= 1 && prefetch.second != 0) {
            for (; tap != last_tap; ++tap, first = pass.first) {
                add_steps(*tap + first, *tap + pass.last, true);
            }
        }
        for (; tap != last_tap; ++tap, first = pass.first) {
            add_steps(*tap + first, *tap + pass.last);
        }
        const i64 stride = pass.sums_stride;
        if (outlet.plain.applies) {
            outlet.append(tile.sums);
        } else {
            store_tile(tile.sums, sums, stride);
        }
        starts += Height;
        sums += Height * stride;
    } while (--count > 0);
    prefetch.address = ahead;
}

using TileFunction = void (*)(const Pass&, const float* const*, float*, i64, Prefetch&, Outlet&);

struct TileTable {
    TileFunction functions[kMostTilePanels + 1][kMostTileRows] = {};
    int heights[kMostTilePanels + 1] = {};

    template <int Entry = 0>
    constexpr TileTable& filled() {
        constexpr int kPanels = Entry / kMostTileRows;
        constexpr int kHeight = Entry % kMostTileRows + 1;
        if constexpr (kPanels > 0 ? kHeight <= tile_rows(kPanels) : kVectorsPerPanel > 1) {
            functions[kPanels][kHeight - 1] = multiply_tiles<kHeight, kPanels>;
            heights[kPanels] = kHeight;
        }
        if constexpr (Entry + 1 < (kMostTilePanels + 1) * kMostTileRows) {
            filled<Entry + 1>();
        }
        return *this;
    }
};

constexpr TileTable kTiles = TileTable().filled();

/// Few rows leave registers for more panels.
int panels_at_once(i64 rows) {
    int panels = kMostTilePanels;
    while (panels > kTilePanels && kTiles.heights[panels] < rows) {
        --panels;
    }
    return panels;
}

/// Small divisions are quicker in 32 bits.
INGOT_INLINE u32 quotient(i64 a, i64 b) { return static_cast<u32>(a) / static_cast<u32>(b); }

/// Runs one pass over all rows, in tiles of nearly equal height so that no tile is a slow remainder.
void run_pass(const Pass& pass, const Rows<float>& rows, Patch<float> patch, bool keep_sums,
              const Destination<float>* destination, const float* upcoming) {
    const i64 panels = ceil_div(patch.columns, kPanelWidth);
    const i64 width = kVectorsPerPanel > 1 && patch.columns <= kPanelWidth / 2 ? 0 : panels;
    const i64 tiles = quotient(rows.count + kTiles.heights[width] - 1, kTiles.heights[width]);
    const i64 short_height = quotient(rows.count, tiles);
    const i64 tall_tiles = rows.count - short_height * tiles;

    Outlet outlet =
        destination != nullptr
            ? outlet_at(*destination, patch, patch.columns == (width > 0 ? width * kPanelWidth : kPanelWidth / 2))
            : Outlet{};

    // Shallow tiles are over so soon that several must share the cost of a call and of the epilogue's.
    const i64 depth = pass.taps * (pass.last - pass.first);
    const bool has_epilogue = destination != nullptr && !outlet.plain.applies;
    const i64 together = !has_epilogue ? tiles : depth * panels > kShallowTile ? 1 : kTilesTogether;

    // The tiles share out the upcoming weights, so that these arrive at an even rate.
    const bool contiguous = depth * kPanelWidth == pass.panel_stride;
    const i64 tiles_per_panel = contiguous ? tiles : max(1, quotient(tiles, panels));
    Prefetch prefetch{
        .address = reinterpret_cast<const char*>(upcoming),
        .step = min(min(panels, 2) * kCacheLine,
                    quotient(kCacheLine * (contiguous ? panels : 1) + tiles_per_panel - 1, tiles_per_panel))};

    if (rows.next != nullptr && contiguous) {
        prefetch = {.address = reinterpret_cast<const char*>(rows.next),
                    .step = quotient(rows.next_share * i64{sizeof(float)} + tiles - 1, tiles)};
    }

    prefetch.second = panels > 1 ? kCacheLine : 0;
    // Few rows wait for memory, which gives more in two streams than in one.
    if (tiles <= kFewTiles && contiguous && rows.next == nullptr) {
        prefetch.second = panels * pass.panel_stride * i64{sizeof(float)} / 2;
        prefetch.step = min(kCacheLine, quotient(kCacheLine * panels, 2 * tiles));
    }

    // A single row reads all its panels at once, and is best served from just ahead in those.
    if (rows.count == 1 && panels == kMostTilePanels && contiguous) {
        prefetch.address = reinterpret_cast<const char*>(pass.weights + kLinesAhead * kPanelWidth);
    }

    prefetch.result = destination != nullptr ? destination->cold_rows(patch) : ColdRows{};

    const float* const* starts = rows.starts;
    for (i64 tile = 0, panel = 1; tile < tiles;) {
        const i64 height = short_height + (tile < tall_tiles ? 1 : 0);
        const i64 count = min(contiguous ? together : 1, (tile < tall_tiles ? tall_tiles : tiles) - tile);
        patch.rows = count * height;
        kTiles.functions[width][height - 1](pass, starts, const_cast<float*>(patch.sums), count, prefetch, outlet);
        if (has_epilogue) {
            destination->write(patch);
        }
        starts += patch.rows;
        patch.row += patch.rows;
        patch.sums += keep_sums ? patch.rows * patch.sums_stride : 0;
        tile += count;
        if (tile >= panel * tiles_per_panel && panel < panels && !contiguous) {
            prefetch.address = reinterpret_cast<const char*>(upcoming + panel++ * pass.panel_stride);
        }
    }
}

/// Cuts the depth into passes of at most `deepest` steps, and calls `body(pass, steps_done, steps)` for each.
template <class Body>
INGOT_INLINE void for_each_pass(const Rows<float>& rows, i64 deepest, Pass pass, Body body) {
    const i64 tap_step = max(1, deepest / rows.depth);
    const i64 depth_step = ceil_div(rows.depth, ceil_div(rows.depth, deepest));
    for (i64 tap = 0; tap < rows.taps; tap += tap_step) {
        pass.offsets = rows.offsets + tap;
        pass.taps = min(tap_step, rows.taps - tap);
        for (pass.first = 0; pass.first < rows.depth; pass.first = pass.last) {
            pass.last = min(pass.first + depth_step, rows.depth);
            body(pass, tap * rows.depth + pass.first, pass.taps * (pass.last - pass.first));
            pass.resumes = true;
        }
    }
}

Pass whole_pass(const Rows<float>& rows, const float* weights, const Patch<float>& patch) {
    return {.offsets = rows.offsets,
            .taps = rows.taps,
            .first = 0,
            .last = rows.depth,
            .weights = weights,
            .panel_stride = rows.taps * rows.depth * kPanelWidth,
            .sums_stride = patch.sums_stride,
            .resumes = false};
}

void multiply_panels(const Rows<float>& rows, const float* weights, const Patch<float>& patch,
                     const Destination<float>* destination) {
    const i64 panels = ceil_div(patch.columns, kPanelWidth);
    const i64 depth = rows.taps * rows.depth;
    const float* next_panels = weights + panels * depth * kPanelWidth;
    if (depth * panels <= kDeepestPass * kMostTilePanels || rows.count <= kTiles.heights[panels]) {
        run_pass(whole_pass(rows, weights, patch), rows, patch, destination == nullptr, destination, next_panels);
        return;
    }
    for_each_pass(rows, kDeepestPass, whole_pass(rows, weights, patch), [&](Pass pass, i64 done, i64 steps) {
        const bool complete = done + steps == depth;
        pass.weights += done * kPanelWidth;
        run_pass(pass, rows, patch, true, complete ? destination : nullptr,
                 complete ? next_panels : pass.weights + steps * kPanelWidth);
    });
}

/// Calls `body(part, skipped_columns)` for as many panels of the patch at a time as a tile holds.
template <class Body>
INGOT_INLINE void for_each_tile_width(const Rows<float>& rows, const Patch<float>& patch, Body body) {
    const i64 width = panels_at_once(rows.count) * kPanelWidth;
    for (i64 column = 0; column < patch.columns; column += width) {
        Patch<float> part = patch;
        part.sums += column;
        part.column += column;
        part.columns = min(width, patch.columns - column);
        body(part, column);
    }
}

/// Multiplies by the lines from `first` on of panels that have `depth`, as many panels as a tile holds. Narrow ones are
/// widened for each pass.
void multiply_lines(const Rows<float>& rows, const Weights<float>& weights, i64 depth, i64 first, bool resumes,
                    const Patch<float>& patch, BlockScratch& scratch, const Destination<float>* destination) {
    const bool widens = weights.widen != nullptr;
    // With few rows each weight is used about once, so it should not leave the first-level cache.
    const i64 room = kDecodedDepth * kMostTilePanels / ceil_div(patch.columns, kPanelWidth);
    const i64 deepest = !widens ? kDeepestPass : rows.count <= kMostTileRows ? room / 4 : room;
    Pass whole = whole_pass(rows, scratch.decoded, patch);
    whole.resumes = resumes;
    for_each_pass(rows, deepest, whole, [&](Pass pass, i64 done, i64 steps) {
        const void* upcoming = nullptr;
        if (widens) {
            pass.panel_stride = steps * kPanelWidth;
            for (i64 column = 0; column < patch.columns; column += kPanelWidth) {
                upcoming = weights.widen(weights.after(column, 1, depth), depth, first + done, steps,
                                         scratch.decoded + column * steps);
            }
        } else {
            pass.panel_stride = depth * kPanelWidth;
            pass.weights = weights.lines(depth, first + done, steps, nullptr);
            upcoming = pass.weights + steps * kPanelWidth;
        }
        run_pass(pass, rows, patch, true, done + steps == rows.taps * rows.depth ? destination : nullptr,
                 static_cast<const float*>(upcoming));
    });
}

}  // namespace

void multiply_group(const Rows<float>& rows, const float* weights, const Patch<float>& patch) {
    for_each_tile_width(rows, patch, [&](const Patch<float>& part, i64 column) {
        multiply_panels(rows, weights + column * rows.taps * rows.depth, part, nullptr);
    });
}

void accumulate_group(const Rows<float>& rows, const Weights<float>& weights, i64 depth, i64 first,
                      const Patch<float>& patch, BlockScratch& scratch) {
    for_each_tile_width(rows, patch, [&](const Patch<float>& part, i64 column) {
        multiply_lines(rows, weights.after(column, 1, depth), depth, first, true, part, scratch, nullptr);
    });
}

void multiply_f32(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                  BlockScratch& scratch, const Destination<float>& destination) {
    if (rows.depth == 0) {
        __builtin_memset(scratch.sums, 0, sizeof(scratch.sums));
        destination.write(patch);
        return;
    }
    const i64 depth = rows.taps * rows.depth;
    for_each_tile_width(rows, patch, [&](const Patch<float>& part, i64 column) {
        if (weights.widen != nullptr) {
            multiply_lines(rows, weights.after(column, 1, depth), depth, 0, false, part, scratch, &destination);
        } else {
            multiply_panels(rows, static_cast<const float*>(weights.data) + weights.offset + column * depth, part,
                            &destination);
        }
    });
}

}  // namespace ingot::INGOT_ISA
