// Transposing a square of vectors in registers, and the loop of a map that reads across memory with it.
#pragma once

#include "kernels/general/loops.h"

namespace ingot::INGOT_ISA {

/// A map that transposes works in squares with this side.
constexpr i64 kTurnedSide = 64;

INGOT_INLINE FirstLanes lanes_up_to(i64 count) { return {static_cast<int>(max(0, min(count, kLanes)))}; }

/// The lanes of `a` and `b` in turn, from lane `First` on.
template <int First, int... Lane>
INGOT_INLINE Floats zip(Floats a, Floats b) {
    if constexpr (sizeof...(Lane) < kLanes) {
        return zip<First, Lane..., sizeof...(Lane)>(a, b);
    } else {
        return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * kLanes)...);
    }
}

/// Turns a square of vectors about its diagonal, by zipping its upper half with its lower half again and again.
INGOT_INLINE void transpose_square(Floats (&rows)[kLanes]) {
#pragma GCC unroll 4
    for (int round = 1; round < kLanes; round *= 2) {
        Floats zipped[kLanes];
#pragma GCC unroll 8
        for (int row = 0; row < kLanes / 2; ++row) {
            zipped[2 * row] = zip<0>(rows[row], rows[row + kLanes / 2]);
            zipped[2 * row + 1] = zip<kLanes / 2>(rows[row], rows[row + kLanes / 2]);
        }
        __builtin_memcpy(rows, zipped, sizeof(zipped));
    }
}

/// A few lines and columns of a map's result. There are at most `kLanes` lines.
struct Ribbon {
    i64 row;  // counts through the axes that are neither
    i64 first_line;
    i64 last_line;
    i64 first_column;
    i64 last_column;
};

/// The part of an operand that a ribbon reads, where neighbouring lines lie side by side in memory and columns do not.
class TurnedRibbon {
public:
    /// `corner` is the element for the first line and column.
    [[gnu::noinline]] TurnedRibbon(const Ribbon& ribbon, const float* corner, i64 column_stride)
        : first_line_(ribbon.first_line), first_column_(ribbon.first_column) {
        const i64 columns = ribbon.last_column - ribbon.first_column;
        for (i64 column = 0; column < columns; column += kLanes, corner += kLanes * column_stride) {
            if (ribbon.last_line - ribbon.first_line == kLanes && column + kLanes <= columns) {
                turn(AllLanes{}, corner, column_stride, kLanes, column);
            } else {
                turn(lanes_up_to(ribbon.last_line - ribbon.first_line), corner, column_stride, columns - column,
                     column);
            }
        }
    }

    INGOT_INLINE Floats at(i64 line, i64 column) const {
        return load(AllLanes{}, lines_[line - first_line_] + (column - first_column_));
    }

private:
    template <class Lanes>
    INGOT_INLINE void turn(Lanes lines, const float* corner, i64 column_stride, i64 columns, i64 column) {
        Floats square[kLanes];
#pragma GCC unroll 16
        for (int lane = 0; lane < kLanes; ++lane) {
            square[lane] = load(lines, corner + min(lane, columns - 1) * column_stride);
        }
        transpose_square(square);
#pragma GCC unroll 16
        for (int line = 0; line < kLanes; ++line) {
            store(AllLanes{}, lines_[line] + column, square[line]);
        }
    }

    alignas(64) float lines_[kLanes][kTurnedSide];
    i64 first_line_;
    i64 first_column_;
};

/// A unit of work is a square of `kTurnedSide` lines and columns in one row. Calls `body(ribbon)` for its parts.
template <class Body>
INGOT_INLINE void for_each_ribbon(i64 begin, i64 end, i64 lines, i64 columns, Body body) {
    const i64 bands = ceil_div(lines, kTurnedSide);
    for_each_piece(begin, end, columns, kTurnedSide, [&](i64 band, i64 first, i64 last) INGOT_INLINE_LAMBDA {
        const i64 row = natural_div(band, bands);
        const i64 top = (band - row * bands) * kTurnedSide;
        for (i64 line = top; line < min(top + kTurnedSide, lines); line += kLanes) {
            body(Ribbon{row, line, min(line + kLanes, lines), first, last});
        }
    });
}

}  // namespace ingot::INGOT_ISA
