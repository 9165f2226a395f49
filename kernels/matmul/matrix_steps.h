// The products of the matrix unit, one at a time. It works beside the vector units only where their instructions
// alternate closely, so a layer's epilogue issues them itself, between its rows.
#pragma once

#include "kernels/matmul/lookahead.h"
#include "kernels/matmul/product.h"
#include "kernels/simd/matrix_unit.h"

namespace ingot::INGOT_ISA {

/// Of a square of sums: two tiles of rows by two panels.
constexpr i64 kSquareSide = 2 * kMatrixSide;

/// Which rows of the left side give results. In a padded image, each line ends in some that do not.
struct RowPattern {
    i64 results = kSquareSide;  // of each `period` rows, the first so many
    i64 period = kSquareSide;
    i64 stride = kSquareSide;  // in the destination, from one period to the next
};

/// Rows that lie evenly spaced, in runs of whole tiles. Of fewer than a tile's rows, all 16 are read.
struct MatrixRows {
    const void* first;
    i64 count;
    i64 row_bytes;
    i64 run_lines;                  // a lone run ends in zeros, up to a whole tile
    const i64* offsets = &kOneRun;  // of the runs, in bytes
    RowPattern pattern = {};
};

/// Sixteen lines of a panel are one tile as they lie.
struct MatrixProblem {
    MatrixRows left;
    const i32* panels;
    i64 lines;                   // of each panel
    const i32* start = nullptr;  // what each column's sum starts from, if not from zero
};

/// A step adds 16 lines to a square, in up to four products.
INGOT_INLINE i64 matrix_steps(i64 rows, i64 lines, i64 columns) {
    return ceil_div(rows, kSquareSide) * ceil_div(lines, kMatrixSide) * ceil_div(columns, kSquareSide);
}

/// Multiplies a band of 32 rows by a group of columns. Float sums are of bfloat16, and the others of bytes.
template <class S>
class MatrixSteps {
public:
    MatrixSteps(const MatrixProblem& problem, i64 columns, Lookahead& lookahead)
        : problem_(problem),
          columns_(columns),
          row_bytes_(problem.left.row_bytes),
          run_bytes_(problem.left.run_lines * kQuadBytes),
          turns_(4 * matrix_steps(kSquareSide, problem.lines, columns)),
          lookahead_(lookahead) {
        const i64 words = problem.lines % kMatrixSide * kPanelWidth;
        for (i64 panel = 0; words > 0 && panel * kPanelWidth < columns; ++panel) {
            const i32* tile = problem.panels + (panel + 1) * problem.lines * kPanelWidth - words;
            for (i64 at = 0; at < kTileWords; at += kLanes) {
                store(AllLanes{}, last_tiles_[panel] + at, at < words ? load(AllLanes{}, tile + at) : Ints{});
            }
        }
    }

    /// A last tile goes over some rows again, and so stays within the left side. Its sums then start before `sums`.
    void start_band(i64 top, S* sums) {
        const i64 last_top = max(problem_.left.count - kMatrixSide, 0);
        const i64 upper = min(top, last_top);
        lower_ = min(top + kMatrixSide, last_top) - upper;
        lower_bytes_ = lower_ * row_bytes_;
        rows_ = static_cast<const char*>(problem_.left.first) + upper * row_bytes_;
        sums_ = sums + (upper - top) * kGroupWidth;
        credit_ = 0;
        start_square(0);
    }

    bool is_done() const { return steps_ == 0; }

    /// Does one row's share of the band, and asks for a row of `cold`.
    INGOT_INLINE void take_turns(i64 row_bytes) {
        if (cold.count > 0) {
            cold.prefetch_row<Cache::kSecond>(row_bytes);
        }
        if (is_done()) {
            unit_.stay_awake();
            return;
        }
#pragma nounroll
        for (credit_ += turns_; credit_ > 0 && !is_done(); credit_ -= kSquareSide) {
            take_turn();
        }
    }

    ColdRows cold;

private:
    static constexpr i64 kTileWords = kMatrixSide * kPanelWidth;
    static constexpr auto kOperands = kSame<S, float> ? MatrixOperands::kBfloats : MatrixOperands::kUnsignedBySigned;
    enum : u8 { kUpper = 4, kLower, kFirst, kSecond };  // the sums are the tiles before these

    template <int At>
    INGOT_INLINE void add_product() {
        unit_.add_product<kOperands, At, kUpper + At / 2, kFirst + At % 2>();
    }

    INGOT_INLINE void take_turn() {
        const i64 turn = turn_++ & 3;
        if (turn == 0) {
            unit_.stream<kFirst>(panel_, kCacheLine);
            unit_.load<kUpper>(left_, row_bytes_);
            add_product<0>();
        } else if (turn == 1) {
            if (second_panel_ != 0) {
                unit_.stream<kSecond>(panel_ + second_panel_, kCacheLine);
                add_product<1>();
            }
        } else if (turn == 2) {
            if (lower_ != 0) {
                unit_.load<kLower>(left_ + lower_bytes_, row_bytes_);
                add_product<2>();
            }
            lookahead_.step();
        } else {
            if (lower_ != 0 && second_panel_ != 0) {
                add_product<3>();
            }
            end_step();
        }
    }

    INGOT_INLINE void end_step() {
        panel_ += kTileWords;
        left_ += kCacheLine;
        if (--steps_ == 0) [[unlikely]] {
            end_whole_tiles();
        } else if (left_ == run_end_) {
            start_run(run_ + 1);
        }
    }

    INGOT_INLINE void start_run(const i64* run) {
        run_ = run;
        left_ = rows_ + *run;
        run_end_ = left_ + run_bytes_;
    }

    template <class Body>
    INGOT_INLINE void for_each_sum(Body body) {
        unrolled<4>([&]<int At>(UnrolledStep<At> at) INGOT_INLINE_LAMBDA {
            if ((At < 2 || lower_ != 0) && (At % 2 == 0 || second_panel_ != 0)) {
                body(at);
            }
        });
    }

    void start_square(i64 column) {
        column_ = column;
        panel_ = problem_.panels + column * problem_.lines;
        second_panel_ = columns_ - column > kPanelWidth ? problem_.lines * kPanelWidth : 0;
        steps_ = problem_.lines / kMatrixSide;
        has_last_tile_ = problem_.lines % kMatrixSide != 0;
        start_run(problem_.left.offsets);
        for_each_sum([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA {
            problem_.start != nullptr ? unit_.load<At>(problem_.start + column + At % 2 * kPanelWidth, 0)
                                      : unit_.zero<At>();
        });
        if (steps_ == 0) {
            start_last_tile();
        }
    }

    void start_last_tile() {
        panel_ = last_tiles_[column_ / kPanelWidth];
        second_panel_ = second_panel_ != 0 ? kTileWords : 0;
        steps_ = 1;
        has_last_tile_ = false;
    }

    [[gnu::noinline]] void end_whole_tiles() {
        if (has_last_tile_) {
            start_last_tile();
            return;
        }
        for_each_sum([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA {
            unit_.store<At>(sums_ + At / 2 * lower_ * kGroupWidth + column_ + At % 2 * kPanelWidth,
                            kGroupWidth * kQuadBytes);
        });
        if (column_ + kSquareSide < columns_) {
            start_square(column_ + kSquareSide);
        }
    }

    alignas(kCacheLine) i32 last_tiles_[kMostTilePanels][kTileWords];  // of each panel, filled up with zeros
    MatrixUnit unit_;
    const MatrixProblem& problem_;
    i64 columns_;
    i64 row_bytes_;
    i64 run_bytes_;
    i64 turns_;  // of a band
    Lookahead& lookahead_;
    // The band:
    const char* rows_ = nullptr;
    S* sums_ = nullptr;
    i64 lower_ = 0;  // rows from the upper tile to the lower one; 0 if there is none
    i64 lower_bytes_ = 0;
    i64 credit_ = 0;  // in 32nds of a turn
    // The square:
    i64 column_ = 0;
    i64 second_panel_ = 0;  // words from the first; 0 if there is none
    i64 steps_ = 0;         // that are left of the whole tiles, or of the last one
    bool has_last_tile_ = false;
    // The step:
    const i32* panel_ = nullptr;
    const i64* run_ = nullptr;
    const char* left_ = nullptr;
    const char* run_end_ = nullptr;
    i64 turn_ = 0;
};

/// Gives `epilogue_of<S, Result>(function)` its form for the matrix unit.
template <class Result, class S, class Function>
INGOT_INLINE Epilogue<S> beside_matrix_unit(Epilogue<S> epilogue, const Function& /*function*/) {
    if constexpr (kHasMatrixUnit) {
        epilogue.apply_beside = [](const void* closure, const Patch<S>& patch, void* out, i64 out_stride,
                                   MatrixSteps<S>& steps) {
            const i64 row_bytes = patch.columns * i64{sizeof(Result)};
            finish_rows<Result, Function>(closure, patch, out, out_stride,
                                          [&]() INGOT_INLINE_LAMBDA { steps.take_turns(row_bytes); });
        };
    }
    return epilogue;
}

}  // namespace ingot::INGOT_ISA
