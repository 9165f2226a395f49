// The engine for `--precision int16`.
#include "kernels/matmul/shorts.h"

#include "kernels/matmul/split_shorts.h"

namespace ingot::INGOT_ISA {
namespace {

/// The units of a row follow its words.
void prepare_shorts(const Rows<float>& given, PreparedBlock& block, i64 row_bytes, i64 row_words, float* room) {
    const Rows<float> rows = given;  // a copy, which the stores cannot be suspected of changing
    const i64 depth = rows.taps * rows.depth;
    block.start(rows.count, row_bytes);
    for (i64 top = 0; top < rows.count; top += kLanes) {
        const i64 count = min(kLanes, rows.count - top);
        for (i64 first = 0; first < depth; first += kShortStretch) {
            const i64 length = min(kShortStretch, depth - first);
            const float* stretches[kLanes];
            for (i64 row = 0; row < count; ++row) {
                stretches[row] = stretch_of(rows, top + row, first, length, room + row * (kShortStretch + kPanelWidth));
            }
            const Floats units = round_to_shorts(
                count, length, [&](i64 row) { return stretches[row]; },
                [&](i64 row) { return block.row<i32>(top + row, row_bytes) + first / 2; });
            for (i64 row = 0; row < count; ++row) {
                block.row<float>(top + row, row_bytes)[row_words + first / kShortStretch] = units[row];
            }
            const Vec<bool> are_doubtful = ~((units > kLeastShortUnit) & (units < kInfinity<float>));
            if (!any_lane(are_doubtful)) {
                continue;
            }
            for (i64 row = 0; row < count; ++row) {
                if (are_doubtful[row] != 0) {
                    block.look_closely(top + row, stretches[row], length);
                }
            }
        }
    }
}

}  // namespace

void multiply_rounded_int16(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                            BlockScratch& scratch, const Destination<float>& destination) {
    const i64 depth = rows.taps * rows.depth;
    const i64 lines = ceil_div(depth, 2);
    const i64 row_bytes = prepared_row_bytes(2 * depth);
    const i64 row_words = ceil_div(lines, kSplitWords) * kSplitWords;
    const bool splits = kHasMatrixUnit && (weights.features & kMatrixUnit) != 0 && rows.count >= kFewestSplitRows &&
                        depth >= kLeastSplitDepth;
    PreparedBlock& block = *weights.prepared;
    if (!rows.is_prepared) {
        prepare_shorts(rows, block, row_bytes, row_words, scratch.decoded);
        for (i64 row = 0; splits && row < rows.count; ++row) {
            split_row(block.row<i32>(row, row_bytes), lines);
        }
    }
    const i64 column = natural_div(weights.offset, depth);
    const i64 stretches = ceil_div(depth, kShortStretch);
    const i32* panels = static_cast<const i32*>(weights.data) + column * lines;
    const Units units{.lines = kShortStretch / 2,
                      .of_rows = block.row<float>(0, row_bytes) + row_words,
                      .row_stride = row_bytes / kQuadBytes,
                      .of_columns = static_cast<const float*>(weights.scales.data) + column * stretches,
                      .panel_stride = stretches * kPanelWidth};
    if (splits) {
        multiply_split_shorts(block.row<i32>(0, row_bytes), panels, lines, units, patch, scratch);
    } else {
        multiply_words(short_tiles(weights.features), block.words(rows, lines), panels, units, false, patch,
                       block.has_unfit ? nullptr : &destination);
    }
    if (splits || block.has_unfit) {
        multiply_unfit_rows(block, rows, weights, patch, scratch);
        destination.write(patch);
    }
}

}  // namespace ingot::INGOT_ISA
