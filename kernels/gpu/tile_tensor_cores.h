// A tile's arithmetic on NVIDIA's tensor cores. A warp has several fragments of 16 rows by 8 columns.
//
// A staged word is one TF32 number or two float16s, and counted in words `mma.sync` lays both out alike. With
// `group = lane / 4` and `member = lane % 4`, a lane holds, of eight words of depth:
//
//     left   [group][member], [group + 8][member], [group][member + 4], [group + 8][member + 4]
//     right  [member][group], [member + 4][group]
//     sums   [group][2 * member], [group][2 * member + 1], and the same of row group + 8
//
// Which two steps of the depth share a word does not matter to a sum, as long as both operands agree.
#pragma once

#include "kernels/gpu/tile.h"

#ifdef GPU_F16

enum { kDepthsInWord = 2 };

GPU_FUNCTION float staged_word(float low, float high) {
    u32 word;
    __asm__("{.reg .b16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high};}"
            : "=r"(word)
            : "f"(low), "f"(high));
    return float_of_bits(word);
}

// Two instructions of half the depth, since sm_75 has no other.
GPU_FUNCTION void add_fragment(const u32* left, const u32* right, float* sums) {
    GPU_UNROLL for (i32 part = 0; part < 2; ++part) {
        __asm__ volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                         : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                         : "r"(left[2 * part]), "r"(left[2 * part + 1]), "r"(right[part]));
    }
}

#else

enum { kDepthsInWord = 1 };

GPU_FUNCTION float staged_word(float value, float /*same*/) {
    u32 word;
    __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(value));
    return float_of_bits(word);
}

GPU_FUNCTION void add_fragment(const u32* left, const u32* right, float* sums) {
    __asm__ volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
}

#endif

GPU_FUNCTION float4 staged_words(const float4* quads) {
    const float4 low = quads[0];
    const float4 high = quads[kDepthsInWord - 1];
    return {staged_word(low.x, high.x), staged_word(low.y, high.y), staged_word(low.z, high.z),
            staged_word(low.w, high.w)};
}

GPU_FUNCTION i32 fragments_across(Tile tile) { return GPU_MIN(GPU_MIN(sums_of_thread(tile), tile.columns / 8), 4); }

/// The first row and column of one of this warp's fragments.
GPU_FUNCTION i32 fragment_row(Tile tile, i32 number) {
    const i32 across = fragments_across(tile);
    return (thread_index() / 32 / (tile.columns / 8 / across) * (sums_of_thread(tile) / across) + number / across) * 16;
}
GPU_FUNCTION i32 fragment_column(Tile tile, i32 number) {
    const i32 across = fragments_across(tile);
    return (thread_index() / 32 % (tile.columns / 8 / across) * across + number % across) * 8;
}

/// The same for a whole warp, all of whose lanes must multiply or none.
GPU_FUNCTION i32 first_own_row(Tile tile) { return fragment_row(tile, 0); }

GPU_FUNCTION void add_step(Tile tile, const float* left, const float* right, float4* sums) {
    const i32 group = thread_index() % 32 / 4;
    const i32 member = thread_index() % 4;
    const i32 stride = GPU_TILE_STRIDE(tile.columns);
    GPU_UNROLL for (i32 word = 0; word < kStepWords; word += 8) {
        // All loads come first, so that fragments share them.
        u32 lefts[kMostSums][4];
        u32 rights[kMostSums][2];
        GPU_UNROLL for (i32 number = 0; number < kMostSums; ++number) {
            if (number < sums_of_thread(tile)) {
                const float* const row = left + (fragment_row(tile, number) + group) * kLeftStride + word + member;
                const float* const column = right + (word + member) * stride + fragment_column(tile, number) + group;
                lefts[number][0] = bits_of_float(row[0]);
                lefts[number][1] = bits_of_float(row[8 * kLeftStride]);
                lefts[number][2] = bits_of_float(row[4]);
                lefts[number][3] = bits_of_float(row[8 * kLeftStride + 4]);
                rights[number][0] = bits_of_float(column[0]);
                rights[number][1] = bits_of_float(column[4 * stride]);
            }
        }
        GPU_UNROLL for (i32 number = 0; number < kMostSums; ++number) {
            if (number < sums_of_thread(tile)) {
                float fragment[4] = {sums[number].x, sums[number].y, sums[number].z, sums[number].w};
                add_fragment(lefts[number], rights[number], fragment);
                sums[number] = {fragment[0], fragment[1], fragment[2], fragment[3]};
            }
        }
    }
}

GPU_FUNCTION void save_sums(Tile tile, i32 number, float4 sums, float* shared) {
    const i32 stride = GPU_TILE_STRIDE(tile.columns);
    float* const first = shared + (fragment_row(tile, number) + thread_index() % 32 / 4) * stride +
                         fragment_column(tile, number) + thread_index() % 4 * 2;
    first[0] = sums.x;
    first[1] = sums.y;
    first[8 * stride] = sums.z;
    first[8 * stride + 1] = sums.w;
}
