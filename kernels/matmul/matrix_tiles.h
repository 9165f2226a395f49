// The block product on the matrix unit. Sixteen lines of a panel are one tile as they lie.
//
// The unit works beside the vector units. So between the products of each 32 rows, the epilogue finishes the 32 before.
#pragma once

#include "kernels/matmul/lookahead.h"
#include "kernels/matmul/prepared.h"
#include "kernels/simd/matrix_unit.h"

namespace ingot::INGOT_ISA {

/// With fewer, most of a tile would be empty, and vectors are quicker.
constexpr i64 kFewestMatrixRows = 12;

/// Which rows of the left side give results. In a padded image, each line ends in some that do not.
struct RowPattern {
    i64 results;  // of each `period` rows, the first so many
    i64 period;
    i64 stride;  // in the destination, from one period to the next
};

/// Rows that lie evenly spaced, in runs of whole tiles. Of fewer than a tile's rows, all 16 are read.
struct MatrixRows {
    const void* first;
    i64 count;
    i64 row_bytes;
    i64 run_lines;                  // a lone run ends in zeros, up to a whole tile
    const i64* offsets = &kOneRun;  // of the runs, in bytes
    RowPattern pattern = {.results = kMostBlockRows, .period = kMostBlockRows, .stride = kMostBlockRows};
};

struct MatrixProblem {
    MatrixRows left;
    const i32* panels;
    i64 lines;                   // of each panel
    const i32* start = nullptr;  // what each column's sum starts from, if not from zero
};

/// A step multiplies a square of two tiles of rows by two panels, for 16 lines.
INGOT_INLINE i64 matrix_steps(i64 rows, i64 lines, i64 columns) {
    return ceil_div(rows, 2 * kMatrixSide) * ceil_div(lines, kMatrixSide) * ceil_div(columns, 2 * kPanelWidth);
}

template <MatrixOperands Operands, class S>
class MatrixProduct {
public:
    MatrixProduct(const MatrixProblem& problem, const Patch<S>& patch, const Destination<S>& destination,
                  Lookahead& lookahead)
        : problem_(problem),
          patch_(patch),
          destination_(destination),
          lookahead_(lookahead),
          fetched_{.row = patch.row},
          finished_{.row = patch.row} {}

    void run() {
        const i64 products = 2 * ceil_div(problem_.lines, kMatrixSide) * ceil_div(patch_.columns, kPanelWidth);
        while (slice_ * products < kSide) {
            slice_ *= 2;
        }
        interval_ = natural_div(products * slice_, kSide);
        fill_last_tiles();
        for (; top_ < problem_.left.count; top_ += kSide) {
            wait_ = min(interval_, 2);
            for (i64 column = 0; column < patch_.columns; column += kSide) {
                multiply_square(column);
            }
            finish(kSide);
        }
        for (top_ = problem_.left.count; finished_.position < top_;) {
            finish(slice_);
            unit_.stay_awake();
        }
    }

private:
    static constexpr i64 kSide = 2 * kMatrixSide;
    static constexpr i64 kTileWords = kMatrixSide * kPanelWidth;
    static constexpr i64 kMostCachedLines = 96;  // a group of deeper panels would only flush the first-level cache

    struct Cursor {
        i64 position = 0;  // on the left side
        i64 in_period = 0;
        i64 row;  // in the destination, of the period's start
    };

    /// The sums of two squares' rows take turns. A last tile may start before its square.
    INGOT_INLINE S* sums_of(i64 position) const {
        return const_cast<S*>(patch_.sums) + (kMatrixSide + (position & (2 * kSide - 1))) * kGroupWidth;
    }

    /// Calls `body(patch)` with the results among the rows up to `end`.
    template <class Body>
    INGOT_INLINE void advance(Cursor& cursor, i64 end, Body body) const {
        const RowPattern& pattern = problem_.left.pattern;
        while (cursor.position < end) {
            const i64 count = min(end - cursor.position, pattern.period - cursor.in_period);
            if (cursor.in_period < pattern.results) {
                Patch<S> part = patch_;
                part.sums = sums_of(cursor.position);
                part.row = cursor.row + cursor.in_period;
                part.rows = min(count, pattern.results - cursor.in_period);
                body(part);
            }
            cursor.position += count;
            if ((cursor.in_period += count) == pattern.period) {
                cursor.in_period = 0;
                cursor.row += pattern.stride;
            }
        }
    }

    /// Writes so many of the earlier rows, and asks for the memory of as many of those that are being computed.
    [[gnu::noinline]] void finish(i64 count) {
        advance(fetched_, min(min(fetched_.position + count, top_ + kSide), problem_.left.count),
                [&](const Patch<S>& part)
                    INGOT_INLINE_LAMBDA { destination_.template prefetch<Cache::kSecond>(part); });
        advance(finished_, min(finished_.position + count, top_),
                [&](const Patch<S>& part) INGOT_INLINE_LAMBDA { destination_.write(part); });
    }

    void fill_last_tiles() {
        const i64 words = problem_.lines % kMatrixSide * kPanelWidth;
        for (i64 panel = 0; words > 0 && panel * kPanelWidth < patch_.columns; ++panel) {
            const i32* tile = problem_.panels + (panel + 1) * problem_.lines * kPanelWidth - words;
            for (i64 at = 0; at < kTileWords; at += kLanes) {
                store(AllLanes{}, last_tiles_[panel] + at, at < words ? load(AllLanes{}, tile + at) : Ints{});
            }
        }
    }

    /// One or two tiles of rows times one or two panels.
    INGOT_INLINE void multiply_square(i64 column) {
        enum : u8 { kUpper = 4, kLower, kFirst, kSecond };
        const MatrixProblem problem = problem_;  // a copy, which the epilogue cannot be suspected of changing
        const bool is_tall = problem_.left.count - top_ > kMatrixSide;
        const bool is_wide = patch_.columns - column > kPanelWidth;
        const auto for_each_sum = [&](auto body) INGOT_INLINE_LAMBDA {
            unrolled<4>([&]<int At>(UnrolledStep<At> at) INGOT_INLINE_LAMBDA {
                if ((At < 2 || is_tall) && (At % 2 == 0 || is_wide)) {
                    body(at);
                }
            });
        };
        for_each_sum([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA {
            problem.start != nullptr ? unit_.load<At>(problem.start + column + At % 2 * kPanelWidth, 0)
                                     : unit_.zero<At>();
        });
        // The last tile goes over some rows again, and so stays within the left side.
        const i64 last_top = max(problem.left.count - kMatrixSide, 0);
        const i64 tops[] = {min(top_, last_top), min(top_ + kMatrixSide, last_top)};
        i64 wait = wait_;
        const i64* run = problem.left.offsets;
        for (i64 line = 0, in_run = 0; line < problem.lines; line += kMatrixSide) {
            const char* left = static_cast<const char*>(problem.left.first) + *run + in_run * kQuadBytes;
            const bool is_whole = line + kMatrixSide <= problem.lines;
            for_each_sum([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA {
                if constexpr (At < 2) {
                    const i64 first = column + At * kPanelWidth;
                    const i32* tile = is_whole ? problem.panels + first * problem.lines + line * kPanelWidth
                                               : last_tiles_[first / kPanelWidth];
                    problem.lines > kMostCachedLines ? unit_.stream<kFirst + At>(tile, kCacheLine)
                                                     : unit_.load<kFirst + At>(tile, kCacheLine);
                }
                if constexpr (At % 2 == 0) {
                    unit_.load<kUpper + At / 2>(left + tops[At / 2] * problem.left.row_bytes, problem.left.row_bytes);
                }
                unit_.add_product<Operands, At, kUpper + At / 2, kFirst + At % 2>();
                if (--wait == 0) {
                    wait = interval_;
                    finish(slice_);
                }
            });
            if ((in_run += kMatrixSide) == problem.left.run_lines) {
                in_run = 0;
                ++run;
            }
            lookahead_.step();
        }
        wait_ = wait;
        for_each_sum([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA {
            unit_.store<At>(sums_of(top_) + (tops[At / 2] - top_) * kGroupWidth + column + At % 2 * kPanelWidth,
                            kGroupWidth * kQuadBytes);
        });
    }

    alignas(kCacheLine) i32 last_tiles_[kMostTilePanels][kTileWords];  // of each panel, filled up with zeros
    MatrixUnit unit_;
    const MatrixProblem& problem_;
    const Patch<S>& patch_;
    const Destination<S>& destination_;
    Lookahead& lookahead_;
    Cursor fetched_;
    Cursor finished_;
    i64 top_ = 0;                           // of the rows that are being computed
    i64 slice_ = kSame<S, float> ? 4 : 16;  // rows that are finished together
    i64 interval_ = 1;                      // products of tiles between two slices
    i64 wait_ = 1;
};

/// The patch gives the first row of the results, and its sums are only a place to work in.
template <MatrixOperands Operands, class S>
void multiply_on_matrix_unit(const MatrixProblem& problem, const Patch<S>& patch, const Destination<S>& destination,
                             Lookahead& lookahead) {
    MatrixProduct<Operands, S>(problem, patch, destination, lookahead).run();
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
