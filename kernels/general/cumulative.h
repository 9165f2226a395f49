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

/// Takes `element` into `total`, and returns the result for its place.
template <bool Exclusive, class Total, class T>
INGOT_INLINE T advance(Total& total, T element) {
    const Total before = total;
    total.take(element);
    return (Exclusive ? before : total).value();
}

/// Along `Rows` rows at once, since each step waits for the one before it.
template <class Total, bool Reverse, bool Exclusive, int Rows, class T>
void accumulate_rows(const T* __restrict source, T* __restrict result, i64 length) {
    Total totals[Rows];
    for (i64 step = 0; step < length; ++step) {
#pragma GCC unroll 4
        for (int row = 0; row < Rows; ++row) {
            const i64 place = (row * length) + (Reverse ? length - 1 - step : step);
            result[place] = advance<Exclusive>(totals[row], source[place]);
        }
    }
}

/// Along the middle axis of [blocks, length, columns]. A unit of work is up to `Piece` columns of one block.
template <template <class> class Total, bool Reverse, bool Exclusive, i64 Piece, class T>
INGOT_INLINE void accumulate(const T* __restrict source, T* __restrict result, i64 length, i64 columns, i64 begin,
                             i64 end) {
    if (columns == 1) {
        constexpr int kRows = 4;
        for (; begin + kRows <= end; begin += kRows) {
            accumulate_rows<Total<T>, Reverse, Exclusive, kRows>(source + (begin * length), result + (begin * length),
                                                                 length);
        }
        for (; begin < end; ++begin) {
            accumulate_rows<Total<T>, Reverse, Exclusive, 1>(source + (begin * length), result + (begin * length),
                                                             length);
        }
        return;
    }
    for_each_piece(begin, end, columns, Piece, [&](i64 block, i64 first, i64 last) {
        Total<T> totals[Piece];
        for (i64 step = 0; step < length; ++step) {
            const i64 row = (block * length + (Reverse ? length - 1 - step : step)) * columns;
            for (i64 column = first; column < last; ++column) {
                result[row + column] = advance<Exclusive>(totals[column - first], source[row + column]);
            }
        }
    });
}

}  // namespace ingot::INGOT_ISA
