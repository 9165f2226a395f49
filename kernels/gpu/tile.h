// The shape of a product's tile, and how its operands lie in the block's memory.
//
// A step stages `[rows][kStepWords]` of the left matrix and `[kStepWords][columns]` of the right. The rows of both are
// padded so that the lanes of a warp read different banks.
#pragma once

#include "kernels/gpu/portable.h"

/// A block of `threads` computes it. Each has at most eight quads of sums, and stages at most four of either operand.
typedef struct {
    i32 rows;
    i32 columns;
    i32 threads;
} Tile;

enum { kStepWords = 32, kLeftStride = kStepWords + 4, kMostStaged = 4, kMostSums = 8 };

#if (defined(GPU_TF32) || defined(GPU_F16)) && !defined(__OPENCL_VERSION__)
#define GPU_TENSOR_CORES
#define GPU_TILE_STRIDE(columns) ((columns) + 8)
#else
#define GPU_TILE_STRIDE(columns) (columns)
#endif

/// The block's memory that a tile needs. The finished sums take the place of the operands.
#define GPU_TILE_FLOATS(rows, columns) \
    GPU_MAX((rows) * kLeftStride + kStepWords * GPU_TILE_STRIDE(columns), (rows) * GPU_TILE_STRIDE(columns))

GPU_FUNCTION i32 sums_of_thread(Tile tile) { return tile.rows * tile.columns / (4 * tile.threads); }
