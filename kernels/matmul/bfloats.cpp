// The engine for `--precision bf16`. Where the processor has no such arithmetic, the weights are widened instead.
#include "kernels/matmul/matrix_tiles.h"
#include "kernels/matmul/words.h"

namespace ingot::INGOT_ISA {

Engine<float> multiply_bf16;

namespace {

INGOT_INLINE void round_to_bfloats(const float* stretch, i64 length, i32* words) {
    for_each_vector_pair(stretch, length, [&](i64 at, Floats low, Floats high) INGOT_INLINE_LAMBDA {
        store(AllLanes{}, words + (at >> 1), bfloats_in_order(low, high));
    });
}

void prepare_bfloats(const Rows<float>& given, PreparedBlock& block, i64 row_bytes, float* room) {
    const Rows<float> rows = given;  // a copy, which the stores cannot be suspected of changing
    const i64 depth = rows.taps * rows.depth;
    block.start(rows.count, row_bytes);
    if (rows.taps == 1) {
        for (i64 row = 0, offset = *rows.offsets; row < rows.count; ++row) {
            round_to_bfloats(rows.starts[row] + offset, depth, block.row<i32>(row, row_bytes));
        }
        return;
    }
    for (i64 row = 0; row < rows.count; ++row) {
        for (i64 first = 0; first < depth; first += kShortStretch) {
            const i64 length = min(kShortStretch, depth - first);
            round_to_bfloats(stretch_of(rows, row, first, length, room), length,
                             block.row<i32>(row, row_bytes) + first / 2);
        }
    }
}

}  // namespace

void multiply_rounded_bf16(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                           BlockScratch& scratch, const Destination<float>& destination) {
    if (!kHasBfloatDot || (weights.features & kBfloatDotProduct) == 0) {
        multiply_bf16(rows, weights, patch, scratch, destination);
        return;
    }
    const i64 depth = rows.taps * rows.depth;
    const i64 lines = ceil_div(depth, 2);
    const i64 row_bytes = prepared_row_bytes(2 * depth);
    PreparedBlock& block = *weights.prepared;
    if (!rows.is_prepared) {
        prepare_bfloats(rows, block, row_bytes, scratch.decoded);
    }
    const i32* panels = static_cast<const i32*>(weights.data) + natural_div(weights.offset, depth) * lines;
    if (kHasMatrixUnit && (weights.features & kMatrixUnit) != 0 && (rows.count >= kFewestMatrixRows || rows.is_share)) {
        alignas(kCacheLine) static constexpr i32 kZeros[kGroupWidth] = {};
        multiply_on_matrix_unit<MatrixOperands::kBfloats>({.left = block.row<i32>(0, row_bytes),
                                                           .row_words = row_bytes / kQuadBytes,
                                                           .panels = panels,
                                                           .lines = lines,
                                                           .start = kZeros},
                                                          patch, destination);
    } else if constexpr (kHasBfloatDot) {
        multiply_words(kTilesOf<WordTiles<add_bfloat_products>>, block.words(rows, lines), panels, {.lines = lines},
                       false, patch, &destination);
    }
}

}  // namespace ingot::INGOT_ISA
