// 16-bit integers on the matrix unit, which multiplies only bytes. Each is a signed high byte and an unsigned low one,
// so a product is four. The sums are those of `WordTiles`, bit for bit.
#pragma once

#include "kernels/matmul/passes.h"
#include "kernels/matmul/prepared.h"
#include "kernels/simd/matrix_unit.h"

namespace ingot::INGOT_ISA {

/// So many words of a row, or lines of a panel, become one tile of low bytes and one of high bytes.
constexpr i64 kSplitWords = 2 * kMatrixSide;

/// The bytes change their order along the depth, but alike in rows and in panels.
INGOT_INLINE void split_words(Ints first, Ints second, i32* low, i32* high) {
    constexpr i32 kLowBytes = 0x00FF00FF;
    store(AllLanes{}, low, (first & kLowBytes) | (second << 8 & ~kLowBytes));
    store(AllLanes{}, high, (first >> 8 & kLowBytes) | (second & ~kLowBytes));
}

/// In place, with whatever follows the last word up to a multiple of `kSplitWords`.
inline void split_row(i32* words, i64 count) {
    for (i32* low = words; low < words + count; low += kSplitWords) {
        for (i32* at = low; at < low + kMatrixSide; at += kLanes) {
            split_words(load(AllLanes{}, at), load(AllLanes{}, at + kMatrixSide), at, at + kMatrixSide);
        }
    }
}

/// Zeros fill the last tiles, so it does not matter how the rows end.
inline void split_lines(const i32* lines, i64 count, i32* tiles) {
    constexpr i64 kTile = kMatrixSide * kPanelWidth;
    const i64 words = count * kPanelWidth;
    const auto words_at = [&](i64 at) { return at < words ? load(AllLanes{}, lines + at) : Ints{}; };
    for (i64 low = 0; low < words; low += 2 * kTile) {
        for (i64 at = low; at < low + kTile; at += kLanes) {
            split_words(words_at(at), words_at(at + kTile), tiles + at, tiles + at + kTile);
        }
    }
}

/// The sums of one tile of rows and one panel, by the power of 256 that they count.
struct alignas(kCacheLine) SplitSums {
    i32 parts[3][kMatrixSide * kPanelWidth];

    /// The parts may wrap. The whole does not.
    INGOT_INLINE Ints whole(i64 at) const {
        return load(AllLanes{}, parts[0] + at) + (load(AllLanes{}, parts[1] + at) << 8) +
               (load(AllLanes{}, parts[2] + at) << 16);
    }
};

/// Four tiles of rows prefetch as many lines from `ahead` on as they multiply.
INGOT_INLINE void multiply_split_tiles(MatrixUnit& unit, const i32* rows, i64 row_bytes, const i32* tiles, i64 lines,
                                       const i32* ahead, SplitSums& sums) {
    enum : u8 { kLow, kMiddle, kHigh, kLowLeft, kHighLeft, kLowRight, kHighRight };
    constexpr int kLinesAhead = kSplitWords * kMatrixSide / kFewestSplitRows;
    unrolled<3>([&]<int Part>(UnrolledStep<Part>) INGOT_INLINE_LAMBDA { unit.zero<Part>(); });
    for (i64 line = 0; line < lines; line += kSplitWords, ahead += kLinesAhead * kPanelWidth) {
        unit.load<kLowLeft>(rows + line, row_bytes);
        unit.load<kLowRight>(tiles + line * kPanelWidth, kCacheLine);
        unit.add_product<MatrixOperands::kBothUnsigned, kLow, kLowLeft, kLowRight>();
        unit.load<kHighRight>(tiles + (line + kMatrixSide) * kPanelWidth, kCacheLine);
        unit.add_product<MatrixOperands::kUnsignedBySigned, kMiddle, kLowLeft, kHighRight>();
        unit.load<kHighLeft>(rows + line + kMatrixSide, row_bytes);
        unit.add_product<MatrixOperands::kSignedByUnsigned, kMiddle, kHighLeft, kLowRight>();
        unit.add_product<MatrixOperands::kBothSigned, kHigh, kHighLeft, kHighRight>();
        unrolled<kLinesAhead>([&](int at) INGOT_INLINE_LAMBDA { __builtin_prefetch(ahead + at * kPanelWidth, 0, 2); });
    }
    unrolled<3>([&]<int Part>(UnrolledStep<Part>)
                    INGOT_INLINE_LAMBDA { unit.store<Part>(sums.parts[Part], kCacheLine); });
}

/// `rows` are split, and `panels` are not. The sums stay in the patch.
inline void multiply_split_shorts(const i32* rows, const i32* panels, i64 lines, const Units& units,
                                  const Patch<float>& patch, BlockScratch& scratch) {
    static_assert(kShortStretch / 2 % kSplitWords == 0 && kShortStretch / 2 <= kDecodedDepth);
    i32* const tiles = reinterpret_cast<i32*>(scratch.decoded);
    MatrixUnit unit;
    SplitSums sums;
    for (i64 column = 0; column < patch.columns; column += kPanelWidth) {
        const float* of_columns = units.of_columns + column / kPanelWidth * units.panel_stride;
        for (i64 first = 0, stretch = 0; first < lines; first += units.lines, ++stretch, of_columns += kPanelWidth) {
            const i64 count = min(units.lines, lines - first);
            split_lines(panels, count, tiles);
            panels += count * kPanelWidth;
            for (i64 top = 0; top < patch.rows; top += kMatrixSide) {
                const i32* ahead = panels + top % kFewestSplitRows * count / kFewestSplitRows * kPanelWidth;
                multiply_split_tiles(unit, rows + top * units.row_stride + first, units.row_stride * kQuadBytes, tiles,
                                     count, ahead, sums);
                for (i64 at = 0; at < min(kMatrixSide, patch.rows - top) * kPanelWidth; at += kLanes) {
                    const i64 row = top + at / kPanelWidth;
                    float* to = const_cast<float*>(patch.sums) + row * patch.sums_stride + column + at % kPanelWidth;
                    const Floats sum = convert<float>(sums.whole(at)) *
                                       units.of_rows[row * units.row_stride + stretch] *
                                       load(AllLanes{}, of_columns + at % kPanelWidth);
                    store(AllLanes{}, to, first > 0 ? sum + load(AllLanes{}, to) : sum);
                }
            }
        }
    }
}

}  // namespace ingot::INGOT_ISA
