// Products so small that packing an operand, or a call, would cost more than the sums. All matrices are read where they
// lie, and the sizes are part of the code.
#pragma once

#include "kernels/matmul/destination.h"

namespace ingot::INGOT_ISA {

template <class T, i64 Width>
struct ShortRow {
    static constexpr i64 kRoom = Width <= 2 ? 2 : i64{2} << (63 - __builtin_clzll(Width - 1));
    typedef T Type __attribute__((vector_size(sizeof(T) * kRoom)));  // NOLINT(modernize-use-using): as in vector.h

    INGOT_INLINE static Type at(const T* address) {
        Type row{};
        __builtin_memcpy(&row, address, Width * sizeof(T));
        return row;
    }
};

template <i64 Height, i64 Width, i64 Columns, class T>
INGOT_INLINE void multiply_small_tile(const T* left, i64 row_stride, const T* right, i64 depth, T* sums) {
    using Row = ShortRow<T, Width>;
    typename Row::Type tile[Height] = {};
    for (i64 step = 0; step < depth; ++step) {
        const auto line = Row::at(right + step * Columns);
#pragma GCC unroll 6
        for (i64 row = 0; row < Height; ++row) {
            tile[row] = left[row * row_stride + step] * line + tile[row];
        }
    }
#pragma GCC unroll 6
    for (i64 row = 0; row < Height; ++row) {
        __builtin_memcpy(sums + row * Columns, &tile[row], Width * sizeof(T));
    }
}

/// With one column the lanes run along the depth.
template <i64 Depth, class T>
INGOT_INLINE T small_dot(const T* left, const T* right) {
    constexpr i64 kWidth = min(Depth, sizeof(Floats) / sizeof(T));
    using Row = ShortRow<T, kWidth>;
    auto sum = Row::at(left) * Row::at(right);
    for (i64 step = kWidth; step + kWidth <= Depth; step += kWidth) {
        sum = Row::at(left + step) * Row::at(right + step) + sum;
    }
    const T total = fold_lanes(sum, [](auto a, auto b) { return a + b; });
    if constexpr (constexpr i64 kRest = Depth % kWidth; kRest > 0) {
        return total + small_dot<kRest>(left + Depth - kRest, right + Depth - kRest);
    }
    return total;
}

/// `right` and `sums` are compact.
template <i64 Rows, i64 Depth, i64 Columns, class T>
INGOT_INLINE void multiply_small(const T* left, i64 row_stride, const T* right, T* sums) {
    constexpr i64 kWidth = min(Columns, (Rows == 1 ? 8 : 2) * sizeof(Floats) / sizeof(T));
    constexpr i64 kHeight = ceil_div(Rows, ceil_div(Rows, 6));
    const auto multiply_rows = [&]<i64 Height>(i64 row) INGOT_INLINE_LAMBDA {
        const T* own = left + row * row_stride;
        T* to = sums + row * Columns;
        i64 column = 0;
        for (; column + kWidth <= Columns; column += kWidth) {
            multiply_small_tile<Height, kWidth, Columns>(own, row_stride, right + column, Depth, to + column);
        }
        if constexpr (Columns % kWidth > 0) {
            multiply_small_tile<Height, Columns % kWidth, Columns>(own, row_stride, right + column, Depth, to + column);
        }
    };
    if constexpr (Columns == 1) {
        for (i64 row = 0; row < Rows; ++row) {
            sums[row] = small_dot<Depth>(left + row * row_stride, right);
        }
    } else {
        for (i64 row = 0; row + kHeight <= Rows; row += kHeight) {
            multiply_rows.template operator()<kHeight>(row);
        }
        if constexpr (Rows % kHeight > 0) {
            multiply_rows.template operator()<Rows % kHeight>(Rows / kHeight * kHeight);
        }
    }
}

}  // namespace ingot::INGOT_ISA
