// Matrix products, and convolutions as products. A block computes one tile of the result, over a part of the depth.
//
// While it multiplies one step in the block's memory, the next is on its way from the device's memory to registers.
// The sums end in the block's memory too, from where generated code applies the epilogue and stores whole rows.
#pragma once

#include "kernels/gpu/operands.h"
#include "kernels/gpu/tile.h"

#ifdef GPU_TENSOR_CORES
#include "kernels/gpu/tile_tensor_cores.h"
#else
#include "kernels/gpu/tile_plain.h"
#endif

/// A part of one axis of a product: `[first, last)` of the depth; of the rows or columns, a tile from `first` on.
typedef struct {
    i32 first;
    i32 last;
} Span;

/// Leaves the sums in `shared`, which has `GPU_TILE_FLOATS`. Past the last row or column they mean nothing.
/// `depth.first` and `columns.first` are multiples of four.
GPU_FUNCTION void multiply_tile(Tile tile, const Windows* windows, const Panels* panels, Span rows, Span columns,
                                Span depth, GPU_LOCAL float* shared) {
    GPU_LOCAL float* const left = shared;
    GPU_LOCAL float* const right = shared + tile.rows * kLeftStride;

    // What this thread stages: one quad of depth in several rows, and one quad of columns at several depths.
    const i32 left_row = thread_index() / (kStepWords / 4);
    const i32 left_word = thread_index() % (kStepWords / 4) * 4;
    const i32 rows_at_once = tile.threads / (kStepWords / 4);
    const i32 right_word = thread_index() / (tile.columns / 4);
    const i32 right_column = thread_index() % (tile.columns / 4) * 4;
    const i32 words_at_once = tile.threads / (tile.columns / 4);
    const i32 column = GPU_MIN(columns.first + right_column, (columns.last - 1) & ~3);

    Corner corners[kMostStaged];
    GPU_UNROLL for (i32 number = 0; number < kMostStaged; ++number) {
        corners[number] = corner_of(windows, GPU_MIN(rows.first + left_row + number * rows_at_once, rows.last - 1));
    }
    float4 sums[kMostSums];
    GPU_UNROLL for (i32 number = 0; number < kMostSums; ++number) { sums[number] = 0.0F; }

    // One more round than there are steps: the first only fetches, and the last only multiplies.
    const i32 step = kStepWords * kDepthsInWord;
    _Pragma("nounroll") for (i32 start = depth.first; start < depth.last + step; start += step) {
        float4 inputs[kMostStaged][kDepthsInWord];
        float4 weights[kMostStaged][kDepthsInWord];
        GPU_UNROLL for (i32 fetch = 0; fetch < kMostStaged * kDepthsInWord; ++fetch) {
            const i32 number = fetch / kDepthsInWord;
            const i32 part = fetch % kDepthsInWord;
            const i32 first = start + part * kStepWords;
            const i32 own = first + right_word + number * words_at_once;
            weights[number][part] = 0.0F;
            if (number * rows_at_once < tile.rows) {
                inputs[number][part] = window_quad(windows, corners[number], first + left_word, depth.last);
            }
            if (number * words_at_once < kStepWords && own < depth.last) {
                weights[number][part] = panel_quad(panels, own, column);
            }
        }
        if (start > depth.first && first_own_row(tile) < rows.last - rows.first) {
            add_step(tile, left, right, sums);
        }
        synchronize_block();
        GPU_UNROLL for (i32 number = 0; number < kMostStaged; ++number) {
            const i32 row = left_row + number * rows_at_once;
            const i32 word = right_word + number * words_at_once;
            if (number * rows_at_once < tile.rows) {
                *(GPU_LOCAL float4*)(left + row * kLeftStride + left_word) = staged_words(inputs[number]);
            }
            if (number * words_at_once < kStepWords) {
                *(GPU_LOCAL float4*)(right + word * GPU_TILE_STRIDE(tile.columns) + right_column) =
                    staged_words(weights[number]);
            }
        }
        synchronize_block();
    }
    GPU_UNROLL for (i32 number = 0; number < kMostSums; ++number) {
        if (number < sums_of_thread(tile)) {
            save_sums(tile, number, sums[number], shared);
        }
    }
    synchronize_block();
}

/// One element of a product whose depth was split. The parts are added in order, so the result never varies.
GPU_FUNCTION float sum_of_parts(GPU_GLOBAL const float* parts, i64 stride, i32 count) {
    float sum = 0;
    _Pragma("unroll 4") for (i32 part = 0; part < count; ++part) { sum += parts[part * stride]; }
    return sum;
}
