// The statistics of softmax and normalization. A team of neighbouring threads shares each row.
#pragma once

#include "kernels/gpu/arithmetic.h"

typedef struct {
    GPU_GLOBAL const float* data;
    i64 columns;
    i32 team;                 // a power of two
    GPU_LOCAL float* shared;  // a float for each thread of the block
    float pivot;              // is taken off every element
} Row;

GPU_FUNCTION float smaller_in_magnitude(float a, float b) { return GPU_MAX(b, -b) < GPU_MAX(a, -a) ? b : a; }

/// See `Centre` in the compiler.
GPU_FUNCTION float pivot_of(GPU_GLOBAL const float* data, i64 columns) {
    return columns > 0 ? smaller_in_magnitude(smaller_in_magnitude(data[0], data[columns / 2]), data[columns - 1]) : 0;
}

/// Gives each member the sum or the largest of all their values. A NaN may be passed over as the largest.
GPU_FUNCTION float across_team(const Row* row, float value, u8 largest) {
    const i32 member = thread_index() % row->team;
    GPU_LOCAL float* const values = row->shared + (thread_index() - member);
    values[member] = value;
    synchronize_block();
    _Pragma("nounroll") for (i32 distance = row->team / 2; distance > 0; distance /= 2) {
        if (member < distance) {
            const float other = values[member + distance];
            values[member] = largest ? GPU_MAX(values[member], other) : values[member] + other;
        }
        synchronize_block();
    }
    const float result = values[0];
    synchronize_block();
    return result;
}

enum { kElements, kSquares, kPowers };

/// The sum over a row of each element's distance from `origin`, or of its square, or of its exponential.
GPU_FUNCTION float row_sum(const Row* row, float origin, i32 terms) {
    float sum = 0;
    _Pragma("unroll 4") for (i64 column = thread_index() % row->team; column < row->columns; column += row->team) {
        const float distance = row->data[column] - row->pivot - origin;
        sum += terms == kPowers ? exp_float(distance) : (terms == kSquares ? distance * distance : distance);
    }
    return across_team(row, sum, 0);
}

GPU_FUNCTION float row_maximum(const Row* row) {
    float largest = -GPU_INFINITY;
    _Pragma("unroll 4") for (i64 column = thread_index() % row->team; column < row->columns; column += row->team) {
        largest = GPU_MAX(largest, row->data[column]);
    }
    return across_team(row, largest, 1);
}

GPU_FUNCTION float inverse_deviation(const Row* row, float origin, float epsilon) {
    return 1.0F / sqrt_float(row_sum(row, origin, kSquares) / (float)row->columns + epsilon);
}
