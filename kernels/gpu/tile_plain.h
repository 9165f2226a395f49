// A tile's arithmetic in float32. A thread has four neighbouring columns of several rows.
#pragma once

#include "kernels/gpu/tile.h"

enum { kDepthsInWord = 1 };

GPU_FUNCTION float4 staged_words(const float4* quads) { return quads[0]; }

GPU_FUNCTION i32 own_column(Tile tile) { return thread_index() % (tile.columns / 4) * 4; }

GPU_FUNCTION i32 own_row(Tile tile, i32 number) {
    return thread_index() / (tile.columns / 4) + number * (tile.threads / (tile.columns / 4));
}

GPU_FUNCTION i32 first_own_row(Tile tile) { return own_row(tile, 0); }

GPU_FUNCTION void add_step(Tile tile, GPU_LOCAL const float* left, GPU_LOCAL const float* right, float4* sums) {
    _Pragma("unroll 2") for (i32 word = 0; word < kStepWords; word += 4) {
        float4 weights[4];
        GPU_UNROLL for (i32 next = 0; next < 4; ++next) {
            weights[next] = *(GPU_LOCAL const float4*)(right + (word + next) * tile.columns + own_column(tile));
        }
        GPU_UNROLL for (i32 number = 0; number < kMostSums; ++number) {
            if (number < sums_of_thread(tile)) {
                const float4 inputs = *(GPU_LOCAL const float4*)(left + own_row(tile, number) * kLeftStride + word);
                sums[number] = inputs.x * weights[0] + sums[number];
                sums[number] = inputs.y * weights[1] + sums[number];
                sums[number] = inputs.z * weights[2] + sums[number];
                sums[number] = inputs.w * weights[3] + sums[number];
            }
        }
    }
}

GPU_FUNCTION void save_sums(Tile tile, i32 number, float4 sums, GPU_LOCAL float* shared) {
    *(GPU_LOCAL float4*)(shared + own_row(tile, number) * tile.columns + own_column(tile)) = sums;
}
