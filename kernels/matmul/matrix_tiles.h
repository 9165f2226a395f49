// The block product on the matrix unit. While a band of 32 rows is multiplied, the epilogue finishes the one before.
#pragma once

#include "kernels/matmul/matrix_steps.h"
#include "kernels/matmul/prepared.h"

namespace ingot::INGOT_ISA {

/// With fewer, most of a tile would be empty, and vectors are quicker.
constexpr i64 kFewestMatrixRows = 12;

/// The patch gives the first row of the results, and its sums are only a place to work in.
template <class S>
void multiply_on_matrix_unit(const MatrixProblem& problem, const Patch<S>& patch, const Destination<S>& destination,
                             Lookahead& lookahead) {
    const auto [results, period, stride] = problem.left.pattern;
    const i64 count = problem.left.count;
    const i64 row_bytes = destination.bytes(patch.columns);
    const i64 periods_ahead = ceil_div(kSquareSide, period);
    const auto sums_of = [&](i64 position) {
        return const_cast<S*>(patch.sums) + (kMatrixSide + (position & (2 * kSquareSide - 1))) * kGroupWidth;
    };
    MatrixSteps<S> steps(problem, patch.columns, lookahead);
    const auto ask_for = [&](Patch<S> part, i64 skipped) {
        part.row += skipped;
        steps.cold = destination.cold_rows(part);
    };
    const auto apply = [&](const Patch<S>& part, void* out) INGOT_INLINE_LAMBDA {
        destination.epilogue.apply_beside(destination.epilogue.closure, part, out, destination.stride, steps);
    };

    Patch<S> part = patch;
    part.rows = min(periods_ahead * results, count);
    ask_for(part, 0);
    for (i64 top = 0, position = 0, in_period = 0, row = patch.row; position < count; top += kSquareSide) {
        if (top < count) {
            steps.start_band(top, sums_of(top));
        }
        while (position < min(top, count)) {
            const i64 rows = min(min(top, count) - position, period - in_period);
            if (in_period < results) {
                part.sums = sums_of(position);
                part.row = row + in_period;
                part.rows = min(rows, results - in_period);
                if (position + periods_ahead * period < count) {
                    ask_for(part, periods_ahead * stride);
                }
                destination.epilogue.apply_beside != nullptr ? destination.write(part, apply) : destination.write(part);
            }
            position += rows;
            in_period += rows;
            if (in_period == period) {
                in_period = 0;
                row += stride;
            }
        }
        while (!steps.is_done()) {
            steps.take_turns(row_bytes);
        }
    }
}

/// For a block of rows: the next block if they name one, and otherwise the next group of panels.
template <class T>
INGOT_INLINE Lookahead lookahead_for(const Rows<T>& rows, const MatrixProblem& problem, i64 columns) {
    Lookahead lookahead;
    const i64 words = ceil_div(columns, kPanelWidth) * kPanelWidth * problem.lines;
    if (rows.next == nullptr) {
        lookahead.add(problem.panels + words, words * kQuadBytes);
    } else if (!rows.is_prepared) {
        lookahead.add(rows.next, rows.next_share * rows.taps * rows.depth * i64{sizeof(T)});
    }
    lookahead.spread_over(matrix_steps(problem.left.count, problem.lines, columns));
    return lookahead;
}

}  // namespace ingot::INGOT_ISA
