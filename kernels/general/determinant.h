#pragma once

#include "contract/task.h"
#include "kernels/math/arithmetic.h"

namespace ingot::INGOT_ISA {

/// By Gaussian elimination with the largest pivot of each column. Overwrites the matrix.
inline double determinant(double* matrix, i64 order) {
    double result = 1;
    for (i64 step = 0; step < order; ++step) {
        double* top = matrix + (step * order);
        double* pivot = top;
        for (double* row = top; row < matrix + (order * order); row += order) {
            pivot = abs(row[step]) > abs(pivot[step]) || is_nan(row[step]) ? row : pivot;
        }
        for (i64 column = step; column < order; ++column) {
            const double moved = pivot[column];
            pivot[column] = top[column];
            top[column] = moved;
        }
        result *= pivot == top ? top[step] : -top[step];
        for (double* row = top + order; row < matrix + (order * order) && top[step] != 0; row += order) {
            const double factor = row[step] / top[step];
            for (i64 column = step + 1; column < order; ++column) {
                row[column] -= factor * top[column];
            }
        }
    }
    return result;
}

/// A unit of work is one matrix. `scratch` holds one.
template <class T>
void determinants(const T* matrices, T* results, i64 order, double* scratch, i64 begin, i64 end) {
    for (i64 unit = begin; unit < end; ++unit) {
        for (i64 position = 0; position < order * order; ++position) {
            scratch[position] = matrices[(unit * order * order) + position];
        }
        results[unit] = static_cast<T>(determinant(scratch, order));
    }
}

}  // namespace ingot::INGOT_ISA
