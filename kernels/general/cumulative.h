// Running totals along one axis. Those of floats are kept in double precision, so that long ones keep their digits.
#pragma once

#include "kernels/general/loops.h"

namespace ingot::INGOT_ISA {

template <class T>
T widened(T value);
double widened(float value);

template <class T>
struct RunningSum {
    decltype(widened(T{})) total = 0;

    void take(T element) { total += element; }
    T value() const { return static_cast<T>(total); }
};

template <class T>
struct RunningProduct {
    decltype(widened(T{})) total = 1;

    void take(T element) { total *= element; }
    T value() const { return static_cast<T>(total); }
};

/// The total is `largest + log(1 + others)`, so that no exponential overflows.
template <class T>
struct RunningLogSumExp {
    T largest = -kInfinity<T>;
    double others = 0;

    void take(T element) {
        const T ratio = exp(-abs(element - largest));
        others = element > largest ? (others + 1) * ratio : others + ratio;
        largest = maximum(largest, element);
        others = abs(largest) < kInfinity<T> ? others : 0;
    }
    T value() const { return largest + log1p(static_cast<T>(others)); }
};

/// Along the middle axis of [blocks, length, columns]. A unit of work is up to `Piece` columns of one block.
template <template <class> class Total, bool Reverse, bool Exclusive, i64 Piece, class T>
void accumulate(const T* source, T* result, i64 length, i64 columns, i64 begin, i64 end) {
    for_each_piece(begin, end, columns, Piece, [&](i64 block, i64 first, i64 last) {
        Total<T> totals[Piece];
        for (i64 step = 0; step < length; ++step) {
            const i64 row = (block * length + (Reverse ? length - 1 - step : step)) * columns;
            for (i64 column = first; column < last; ++column) {
                Total<T>& total = totals[column - first];
                const Total<T> before = total;
                total.take(source[row + column]);
                result[row + column] = (Exclusive ? before : total).value();
            }
        }
    });
}

}  // namespace ingot::INGOT_ISA
