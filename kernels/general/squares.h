// Transposing a square of vectors in registers, and the loop of a map that reads across memory with it.
#pragma once

#include "kernels/general/loops.h"
#include "kernels/simd/shuffles.h"

namespace ingot::INGOT_ISA {

/// A map that transposes works in squares with this side.
constexpr i64 kTurnedSide = 64;
/// A whole cache line of the operand, which may not stay until the next ribbon if its stride is a power of two.
constexpr i64 kRibbonLines = 16;

INGOT_INLINE FirstLanes lanes_up_to(i64 count) { return {static_cast<int>(max(0, min(count, kLanes)))}; }

/// Turns each block of `Span` rows and lanes, moving squares of `Unit` whole, by zipping its upper half with its lower
/// half again and again.
template <int Unit, int Span>
INGOT_INLINE void transpose_blocks(Floats (&rows)[kLanes]) {
#pragma GCC unroll 4
    for (int round = Unit; round < Span; round *= 2) {
        Floats zipped[kLanes];
#pragma GCC unroll 16
        for (int row = 0; row < kLanes; ++row) {
            const int upper = row / Span * Span + row % Span / Unit / 2 * Unit + row % Unit;
            zipped[row] = row / Unit % 2 == 0 ? zip<Unit, Span, 0>(rows[upper], rows[upper + Span / 2])
                                              : zip<Unit, Span, 1>(rows[upper], rows[upper + Span / 2]);
        }
        __builtin_memcpy(rows, zipped, sizeof(zipped));
    }
}

/// Turns a square of vectors about its diagonal. Shuffles within four lanes are the cheapest, so most are those.
INGOT_INLINE void transpose_square(Floats (&rows)[kLanes]) {
    transpose_blocks<1, 4>(rows);
    if constexpr (kLanes > 4) {
        transpose_blocks<4, kLanes>(rows);
    }
}

/// In each lane, the sum of the lanes of that row. Each round adds what it zips, which halves the rows.
template <int Unit = 1>
INGOT_INLINE Floats sums_of_lanes(Floats (&rows)[kLanes]) {
    if constexpr (Unit < kLanes) {
        constexpr int kSpan = Unit < 4 ? 4 : kLanes;
        unrolled<kLanes / Unit / 2>([&](int pair) INGOT_INLINE_LAMBDA {
            const Floats a = rows[2 * pair];
            const Floats b = rows[2 * pair + 1];
            rows[pair] = zip<Unit, kSpan, 0>(a, b) + zip<Unit, kSpan, 1>(a, b);
        });
        return sums_of_lanes<2 * Unit>(rows);
    } else {
        return rows[0];
    }
}

/// A few lines and columns of a map's result. There are at most `kRibbonLines` lines.
struct Ribbon {
    i64 row;  // counts through the axes that are neither
    i64 first_line;
    i64 last_line;
    i64 first_column;
    i64 last_column;
    bool goes_down;  // whether the next unit of work is below this one, rather than beside it

    /// From an element to its like in the next unit, in a matrix with those strides.
    INGOT_INLINE i64 ahead(i64 column_stride, i64 line_stride = 1) const {
        return kTurnedSide * (goes_down ? line_stride : column_stride);
    }
};

/// The part of an operand that a ribbon reads, where neighbouring lines lie side by side in memory and columns do not.
template <class T>
class TurnedRibbon {
public:
    /// `corner` is the element for the first line and column.
    [[gnu::noinline]] TurnedRibbon(const Ribbon& ribbon, const T* corner, i64 column_stride)
        : first_line_(ribbon.first_line), first_column_(ribbon.first_column) {
        const i64 columns = ribbon.last_column - ribbon.first_column;
        const i64 lines = ribbon.last_line - ribbon.first_line;
        for (i64 column = 0; column < columns; column += kLanes, corner += kLanes * column_stride) {
            // The processor does not follow so many streams by itself.
            for (int lane = 0; lane < kLanes; ++lane) {
                __builtin_prefetch(corner + lane * column_stride + ribbon.ahead(column_stride), 0, 2);
            }
            for (i64 line = 0; line < lines; line += kLanes) {
                if (line + kLanes <= lines && column + kLanes <= columns) {
                    turn(AllLanes{}, corner + line, column_stride, kLanes, lines_[line] + column);
                } else {
                    turn(lanes_up_to(lines - line), corner + line, column_stride, columns - column,
                         lines_[line] + column);
                }
            }
        }
    }

    INGOT_INLINE Vec<T> at(i64 line, i64 column) const {
        const Floats bits = load(AllLanes{}, lines_[line - first_line_] + (column - first_column_));
        return __builtin_convertvector(bit_cast<Wide>(bits), Vec<T>);
    }

private:
    using Wide = Vec<decltype(+T{})>;  // the lanes hold its bits

    template <class Lanes>
    INGOT_INLINE void turn(Lanes lines, const T* corner, i64 column_stride, i64 columns, float* to) {
        Floats square[kLanes];
#pragma GCC unroll 16
        for (int lane = 0; lane < kLanes; ++lane) {
            square[lane] = bit_cast<Floats>(
                __builtin_convertvector(load(lines, corner + min(lane, columns - 1) * column_stride), Wide));
        }
        transpose_square(square);
#pragma GCC unroll 16
        for (int line = 0; line < kLanes; ++line) {
            store(AllLanes{}, to + line * kTurnedSide, square[line]);
        }
    }

    alignas(64) float lines_[kRibbonLines][kTurnedSide];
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
        for (i64 line = top; line < min(top + kTurnedSide, lines); line += kRibbonLines) {
            body(Ribbon{row, line, min(line + kRibbonLines, lines), first, last, columns <= kTurnedSide});
        }
    });
}

}  // namespace ingot::INGOT_ISA
