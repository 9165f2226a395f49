// A few rows times a wide matrix that is known only at run time. Packing it would take longer than the sums, so its
// rows are read where they lie, a few at a time, and added to sums that stay in the first-level cache.
#pragma once

#include "kernels/matmul/destination.h"

namespace ingot::INGOT_ISA {

template <i64 Rows, i64 Steps, class T>
INGOT_INLINE void add_unpacked_steps(const T* left, i64 row_stride, const T* right, i64 right_stride, bool resumes,
                                     const Patch<T>& patch) {
    T factors[Rows][Steps];
    for (i64 at = 0; at < Rows * Steps; ++at) {
        factors[at / Steps][at % Steps] = left[at / Steps * row_stride + at % Steps];
    }
    for_each_vector(0, patch.columns, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
        Vec<T> lines[Steps];
#pragma GCC unroll 4
        for (i64 step = 0; step < Steps; ++step) {
            lines[step] = load(lanes, right + step * right_stride + column);
        }
#pragma GCC unroll 16
        for (i64 row = 0; row < Rows; ++row) {
            T* const place = const_cast<T*>(patch.sums) + row * patch.sums_stride + column;
            Vec<T> sum = resumes ? load(AllLanes{}, place) : Vec<T>{};
#pragma GCC unroll 4
            for (i64 step = 0; step < Steps; ++step) {
                sum = factors[row][step] * lines[step] + sum;
            }
            store(AllLanes{}, place, sum);
        }
    });
}

/// `right` starts at the patch's first column.
template <i64 Rows, class T>
INGOT_INLINE void multiply_unpacked(const T* left, i64 row_stride, const T* right, i64 right_stride, i64 depth,
                                    const Patch<T>& patch) {
    constexpr i64 kSteps = 4;
    if (depth == 0) {
        __builtin_memset(const_cast<T*>(patch.sums), 0, Rows * patch.sums_stride * sizeof(T));
    }
    i64 step = 0;
    for (; step + kSteps <= depth; step += kSteps) {
        add_unpacked_steps<Rows, kSteps>(left + step, row_stride, right + step * right_stride, right_stride, step > 0,
                                         patch);
    }
    for (; step < depth; ++step) {
        add_unpacked_steps<Rows, 1>(left + step, row_stride, right + step * right_stride, right_stride, step > 0,
                                    patch);
    }
}

}  // namespace ingot::INGOT_ISA
