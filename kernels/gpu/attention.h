// Attention, a block of keys at a time, so that no score goes to the device's memory.
//
// A block of threads has `kQueries` queries of one head, and `kWidth` columns of their result. Eight threads share a
// query: each scores every eighth key, and sums two quads of columns. Generated code runs the loop over the keys, and
// adjusts the scores between `score_keys` and `add_values`.
#pragma once

#include "kernels/gpu/arithmetic.h"
#include "kernels/gpu/attention_constants.h"

enum { kKeys = 64, kKeysEach = kKeys / kTeam, kDepthStep = 32 };

/// The block's memory. The rows are padded so that the lanes of a warp read different banks.
typedef struct {
    float queries[kQueries][kDepthStep + 4];
    float staged[kKeys * kWidth];  // keys as [kKeys][kDepthStep + 4], and then values
    float weights[kQueries][kKeys + 4];
    float largest[kQueries][kTeam];
} AttentionMemory;

typedef struct {
    GPU_GLOBAL const float* data;
    i64 row_stride;
    i64 column_stride;
    i32 rows;
    i32 columns;
} Matrix;

/// One query's softmax so far. The weights are relative to the largest score.
typedef struct {
    float4 low_sums;
    float4 high_sums;
    float largest;
    float total;
} Attended;

GPU_FUNCTION Attended nothing_attended() {
    Attended attended;
    attended.low_sums = 0.0F;
    attended.high_sums = 0.0F;
    attended.largest = -GPU_INFINITY;
    attended.total = 0;
    return attended;
}

/// Copies `rows` by `columns` elements, each times `scale`. Those outside the matrix are zero.
GPU_FUNCTION void stage_matrix(const Matrix* matrix, i32 first_row, i32 first_column, i32 rows, i32 columns,
                               float scale, GPU_LOCAL float* target, i32 stride) {
    const i32 rows_at_once = kQueries * kTeam / columns;
    const i32 column = thread_index() % columns;
    _Pragma("unroll 8") for (i32 number = 0; number < rows / rows_at_once; ++number) {
        const i32 row = thread_index() / columns + number * rows_at_once;
        const u8 inside = (first_row + row < matrix->rows) & (first_column + column < matrix->columns);
        const i64 offset = (first_row + row) * matrix->row_stride + (first_column + column) * matrix->column_stride;
        target[row * stride + column] = inside ? matrix->data[offset] * scale : 0.0F;
    }
}

/// `scores[n]` becomes the scaled product of this thread's query and the key `first_key + member + n * kTeam`.
GPU_FUNCTION void score_keys(const Matrix* queries, const Matrix* keys, i32 first_query, i32 first_key, float scale,
                             GPU_LOCAL AttentionMemory* memory, float* scores) {
    const i32 stride = kDepthStep + 4;
    GPU_UNROLL for (i32 number = 0; number < kKeysEach; ++number) { scores[number] = 0; }
    _Pragma("nounroll") for (i32 first = 0; first < queries->columns; first += kDepthStep) {
        stage_matrix(queries, first_query, first, kQueries, kDepthStep, scale, memory->queries[0], stride);
        stage_matrix(keys, first_key, first, kKeys, kDepthStep, 1.0F, memory->staged, stride);
        synchronize_block();
        _Pragma("unroll 2") for (i32 step = 0; step < kDepthStep; step += 4) {
            const float4 query = *(GPU_LOCAL const float4*)&memory->queries[thread_index() / kTeam][step];
            GPU_UNROLL for (i32 number = 0; number < kKeysEach; ++number) {
                const i32 row = thread_index() % kTeam + number * kTeam;
                const float4 key = *(GPU_LOCAL const float4*)&memory->staged[row * stride + step];
                scores[number] =
                    query.x * key.x + (query.y * key.y + (query.z * key.z + (query.w * key.w + scores[number])));
            }
        }
        synchronize_block();
    }
}

/// A key past the last one must score minus infinity. With `hides`, a weight of zero hides even an infinity or NaN.
GPU_FUNCTION void add_values(const Matrix* values, u8 hides, i32 first_key, i32 first_column, const float* scores,
                             GPU_LOCAL AttentionMemory* memory, Attended* attended) {
    const i32 query = thread_index() / kTeam;
    const i32 member = thread_index() % kTeam;
    float largest = attended->largest;
    GPU_UNROLL for (i32 number = 0; number < kKeysEach; ++number) { largest = GPU_MAX(largest, scores[number]); }
    memory->largest[query][member] = largest;
    stage_matrix(values, first_key, first_column, kKeys, kWidth, 1.0F, memory->staged, kWidth);
    synchronize_block();

    GPU_UNROLL for (i32 other = 0; other < kTeam; ++other) {
        largest = GPU_MAX(largest, memory->largest[query][other]);
    }
    // A query whose keys have all been masked may yet meet one that is not.
    const float origin = largest == -GPU_INFINITY ? 0.0F : largest;
    GPU_UNROLL for (i32 number = 0; number < kKeysEach; ++number) {
        memory->weights[query][member + number * kTeam] = exp_float(scores[number] - origin);
    }
    synchronize_block();

    float4 low_sums = 0.0F;
    float4 high_sums = 0.0F;
    float total = 0;
    _Pragma("unroll 8") for (i32 key = 0; key < kKeys; ++key) {
        const float weight = memory->weights[query][key];
        GPU_LOCAL const float4* const row = (GPU_LOCAL const float4*)&memory->staged[key * kWidth];
        if (!hides || weight != 0) {
            low_sums = weight * row[member] + low_sums;
            high_sums = weight * row[member + kTeam] + high_sums;
        }
        total += weight;
    }
    const float decay = exp_float(attended->largest - origin);
    attended->low_sums = attended->low_sums * decay + low_sums;
    attended->high_sums = attended->high_sums * decay + high_sums;
    attended->total = attended->total * decay + total;
    attended->largest = largest;
    synchronize_block();
}

/// NaN if a plain softmax would give this query such weights, and otherwise zero.
GPU_FUNCTION float sample_weight(const Attended* attended) { return 0.0F / attended->total; }

/// Weights of zero that do not hide a value turn an infinite one into NaN.
GPU_FUNCTION float sum_without_weights(const Matrix* values, u8 hides, i32 column) {
    float sum = 0;
    _Pragma("nounroll") for (i32 key = 0; !hides && key < values->rows; ++key) {
        sum += 0.0F * values->data[key * values->row_stride + column * values->column_stride];
    }
    return sum;
}

/// Stores this thread's share of its query's row of the result. If `dropped`, all the query's weights are zero.
GPU_FUNCTION void save_attended(const Attended* attended, const Matrix* values, u8 hides, i32 first_column, u8 dropped,
                                GPU_GLOBAL float* output) {
    const float4 low = attended->low_sums;
    const float4 high = attended->high_sums;
    const float sums[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    const float factor = 1.0F / attended->total;
    GPU_UNROLL for (i32 number = 0; number < 8; ++number) {
        const i32 column = first_column + (thread_index() % kTeam + number / 4 * kTeam) * 4 + number % 4;
        if (column < values->columns) {
            output[column] =
                dropped || values->rows == 0 ? sum_without_weights(values, hides, column) : sums[number] * factor;
        }
    }
}
