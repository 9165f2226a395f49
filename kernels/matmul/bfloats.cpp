// The engine for `--precision bf16`. Where the processor has no such arithmetic, the weights are widened instead.
#include "kernels/matmul/matrix_tiles.h"
#include "kernels/matmul/words.h"

namespace ingot::INGOT_ISA {

Engine<float> multiply_bf16;

namespace {

/// Each run's last store ends in zeros, which the next run replaces.
void prepare_bfloats(const Rows<float>& given, PreparedBlock& block, i64 row_bytes) {
    const Rows<float> rows = given;  // a copy, which the stores cannot be suspected of changing
    block.start(rows.count, row_bytes);
    if (rows.taps == 1) {
        for (i64 row = 0, offset = *rows.offsets; row < rows.count; ++row) {
            round_to_bfloats(rows.starts[row] + offset, rows.depth, block.row<u16>(row, row_bytes));
        }
        return;
    }
    const auto for_each_run = [&](auto round) INGOT_INLINE_LAMBDA {
        for (i64 row = 0; row < rows.count; ++row) {
            const float* const start = rows.starts[row];
            u16* to = block.row<u16>(row, row_bytes);
#pragma nounroll
            for (i64 tap = 0; tap < rows.taps; ++tap, to += rows.depth) {
                round(start + rows.offsets[tap], to);
            }
            __builtin_memset(to, 0, sizeof(Ints));
        }
    };
    if (rows.depth > kLanes) {
        for_each_run([&](const float* run, u16* to) INGOT_INLINE_LAMBDA { round_to_bfloats(run, rows.depth, to); });
        return;
    }
    const FirstLanes lanes{static_cast<int>(rows.depth)};
    for_each_run([&](const float* run, u16* to)
                     INGOT_INLINE_LAMBDA { store(AllLanes{}, to, to_bfloats(load(lanes, run))); });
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
        prepare_bfloats(rows, block, row_bytes);
    }
    const i32* panels = static_cast<const i32*>(weights.data) + natural_div(weights.offset, depth) * lines;
    if (kHasMatrixUnit && (weights.features & kMatrixUnit) != 0 && (rows.count >= kFewestMatrixRows || rows.is_share)) {
        const MatrixProblem problem{.left = {.first = block.row<i32>(0, row_bytes),
                                             .count = rows.count,
                                             .row_bytes = row_bytes,
                                             .run_lines = lines},
                                    .panels = panels,
                                    .lines = lines};
        Lookahead lookahead = lookahead_for(rows, problem, patch.columns);
        multiply_on_matrix_unit(problem, patch, destination, lookahead);
    } else if constexpr (kHasBfloatDot) {
        multiply_words(kTilesOf<WordTiles<add_bfloat_products>>, block.words(rows, lines), panels, {.lines = lines},
                       false, patch, &destination);
    }
}

}  // namespace ingot::INGOT_ISA
