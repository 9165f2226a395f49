// The engine for float32.
#include "kernels/matmul/floats.h"

#include "kernels/matmul/passes.h"

namespace ingot::INGOT_ISA {
namespace {

// This much of a group's weights stays in the second-level cache while the tiles of a block go by.
constexpr i64 kDeepestPass = 1024;

struct FloatTiles {
    static constexpr bool kHasHalfPanels = kVectorsPerPanel > 1;

    template <int Height, int Panels>
    static void multiply(const Pass& pass, const float* const* starts, float* sums, i64 count, Prefetch& prefetch,
                         Outlet& outlet);
};

template <int Height, int Panels>
void FloatTiles::multiply(const Pass& pass, const float* const* starts, float* sums, i64 count, Prefetch& prefetch,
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
        const i64 spacing = result_spacing<Height>(pass.last - first);
        if (prefetch.result.count > 0 && spacing == 0) {
            prefetch.result.prefetch_rows<Height>(max(Panels, 1) * kCacheLine);
        } else if (prefetch.result.count > 0) {
#pragma nounroll
            for (i64 row = min(Height, prefetch.result.count); row > 0; --row) {
                prefetch.result.prefetch_row(max(Panels, 1) * kCacheLine);
                add_steps(*tap + first, *tap + first + spacing);
                first += spacing;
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
        deliver_tile(tile.sums, sums, stride, outlet);
        starts += Height;
        sums += Height * stride;
    } while (--count > 0);
    prefetch.address = ahead;
}

constexpr const TileTable& kTiles = kTilesOf<FloatTiles>;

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

void multiply_panels(const Rows<float>& rows, const float* weights, const Patch<float>& patch,
                     const Destination<float>* destination) {
    const i64 panels = ceil_div(patch.columns, kPanelWidth);
    const i64 depth = rows.taps * rows.depth;
    const float* next_panels = weights + panels * depth * kPanelWidth;
    if (depth * panels <= kDeepestPass * kMostTilePanels || rows.count <= kTileHeights[panels]) {
        run_pass(kTiles, whole_pass(rows, weights, patch), rows, patch, destination == nullptr, destination,
                 next_panels);
        return;
    }
    for_each_pass(rows, kDeepestPass, whole_pass(rows, weights, patch), [&](Pass pass, i64 done, i64 steps) {
        const bool complete = done + steps == depth;
        pass.weights += done * kPanelWidth;
        run_pass(kTiles, pass, rows, patch, true, complete ? destination : nullptr,
                 complete ? next_panels : pass.weights + steps * kPanelWidth);
    });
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
        run_pass(kTiles, pass, rows, patch, true, done + steps == rows.taps * rows.depth ? destination : nullptr,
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
