// Winograd's points in float32. The weights are stored as their taps. Where the library has room, they are stored
// evaluated as well.
#include "kernels/conv/winograd_points.h"
#include "kernels/matmul/floats.h"

namespace ingot::INGOT_ISA {
namespace {

void multiply_stored(const PointBlock& block, const float* evaluated) {
    const i64 points = block.layout.points;
    const float* weights = evaluated + block.column * block.channels * points;
    const i64 point_weights = ceil_div(block.columns, kPanelWidth) * kPanelWidth * block.channels;
    for (i64 point = 0; point < points; ++point) {
        const i64 offset = point * block.layout.input_stride;
        multiply_group({.starts = block.scratch.starts(),
                        .count = block.count,
                        .offsets = &offset,
                        .taps = 1,
                        .depth = block.channels},
                       weights + point * point_weights, block.products(point, 0, block.columns));
    }
}

template <int Tile>
void evaluate_floats(const float* taps, i64 lines, int column, float* to, i64 stride) {
    constexpr int kSide = Tile + 2;
    const auto evaluate = [&](auto across) INGOT_INLINE_LAMBDA {
        for (const float* last = to + lines * kPanelWidth; to != last; to += kPanelWidth, taps += 9 * kPanelWidth) {
            Floats points[kSide][kVectorsPerPanel];
            unrolled<kVectorsPerPanel>([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA {
                const float* first = taps + At * kLanes;
                evaluate_taps<Tile>(across(first), across(first + 3 * kPanelWidth), across(first + 6 * kPanelWidth),
                                    [&](int row, Floats value) { points[row][At] = value; });
            });
            store_tile(points, to, stride);
        }
    };
    const auto tap = [](const float* row, int x) { return load(AllLanes{}, row + x * kPanelWidth); };
    if (column == 0 || column == kSide - 1) {
        evaluate([&, x = column == 0 ? 0 : 2](const float* row) { return tap(row, x); });
        return;
    }
    const float point = winograd_point(Tile, (column - 1) / 2) * (column % 2 == 0 ? -1.0F : 1.0F);
    evaluate([&](const float* row) { return tap(row, 1) * point + (tap(row, 2) * (point * point) + tap(row, 0)); });
}

void multiply_float_points(const PointBlock& block, const WinogradWeights& weights) {
    if (weights.evaluated != nullptr) {
        multiply_stored(block, weights.evaluated);
        return;
    }
    constexpr TapEvaluator* kEvaluators[] = {evaluate_floats<2>, evaluate_floats<4>, evaluate_floats<6>};
    const i64 channels = block.channels;
    multiply_evaluated(
        block, channels, ceil_div(channels, ceil_div(channels, min(kWinogradLines / kTilePanels, kWinogradDepth))),
        weights.taps.widen == nullptr,
        [&](const TapPass& pass, float* room) {
            return weights.taps.after(pass.column, 9, channels)
                .lines(9 * channels, 9 * pass.first, 9 * pass.lines, room);
        },
        kEvaluators[block.tile / 2 - 1],
        [&](const TapPass& pass, i64 /*point*/, const Rows<float>& rows, const float* panels,
            const Patch<float>& patch) {
            pass.first == 0
                ? multiply_group(rows, panels, patch)
                : accumulate_group(rows, {.engine = multiply_f32, .data = panels}, pass.lines, 0, patch, block.scratch);
        });
}

}  // namespace

const PointEngine kFloatPoints{.steps = 1, .round = nullptr, .multiply = multiply_float_points};

}  // namespace ingot::INGOT_ISA
