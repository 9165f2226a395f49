// The middle step of Winograd's method: for each point, a block's tiles times the weights. It has a form for floats,
// and one for 16-bit integers.
#pragma once

#include "kernels/conv/winograd_lines.h"
#include "kernels/matmul/product.h"

namespace ingot::INGOT_ISA {

/// Taps are evaluated for at most so many lines of a panel at a time, and so many of all panels together. They then
/// stay in the second-level cache with their points.
constexpr i64 kWinogradDepth = 256;
constexpr i64 kWinogradLines = 512;
/// The channels that share a unit in 16-bit integers.
constexpr i64 kWinogradStretch = 2 * kWinogradLines / kMostTilePanels;

/// What follows the block's scratch, in words: a flag for each tile, a pixel of zeros, one tile of floats, the units as
/// `[tile][stretch][point]`, and then the inputs and the products as `[point][tile][channel or filter]`. One extra
/// cache line keeps the points out of each other's sets. Last comes the room for a column of the weights' points, and
/// for their taps if those must be widened.
template <class N>
struct WinogradScratch {
    static constexpr i64 kZeros = kMostBlockRows / sizeof(float);

    i64 points;
    i64 stretches;
    i64 pixel_stride;
    i64 tile_stride;
    N input_stride;
    N product_stride;
    i64 one_tile;
    i64 units;
    N inputs;
    N products;
    N weights;
    N floats;

    /// A word holds `steps` channels.
    WinogradScratch(i64 tile, i64 channels, i64 steps, const N& most_tiles)
        : points((tile + 2) * (tile + 2)),
          stretches(steps > 1 ? ceil_div(channels, kWinogradStretch) : 0),
          pixel_stride((ceil_div(channels, kPanelWidth) | 1) * kPanelWidth),
          tile_stride(ceil_div(channels, steps * kPanelWidth) * kPanelWidth),
          input_stride(most_tiles * tile_stride + kPanelWidth),
          product_stride(most_tiles * kGroupWidth + kPanelWidth),
          one_tile(kZeros + pixel_stride),
          units(one_tile + points * pixel_stride),
          inputs(ceil_div(most_tiles * points * stretches, kPanelWidth) * kPanelWidth + units),
          products(input_stride * points + inputs),
          weights(product_stride * points + products),
          floats(weights + (min(channels * kMostTilePanels, kWinogradLines) + 1) * kPanelWidth * (tile + 2 + 9)) {}
};

/// A block of tiles, whose inputs start at the scratch's pointers, and a group of columns.
struct PointBlock {
    i64 tile;
    i64 count;
    i64 channels;
    i64 column;
    i64 columns;
    const WinogradScratch<i64>& layout;
    BlockScratch& scratch;

    Patch<float> products(i64 point, i64 skipped, i64 width) const {
        return {.sums = scratch.rest() + layout.products + point * layout.product_stride + skipped,
                .sums_stride = kGroupWidth,
                .row = 0,
                .rows = count,
                .column = 0,
                .columns = width};
    }
};

struct WinogradWeights;

struct PointEngine {
    i64 steps;  // channels in a word
    /// Makes the inputs of a tile from its points in `one_tile`; false if they are out of range. Null if they are
    /// floats.
    bool (*round)(i64 tile, i64 index, i64 channels, const WinogradScratch<i64>& layout, float* memory);
    void (*multiply)(const PointBlock& block, const WinogradWeights& weights);
};

extern const PointEngine kFloatPoints;
extern const PointEngine kShortPoints;

struct WinogradWeights {
    const PointEngine* engine;
    Weights<float> taps;      // [group][panels][words of channels][9][16]
    const float* importance;  // of each channel: the sum of its squared weights, over the largest in its group
    const float* evaluated;   // [group][group of columns][point][panels][channels][16], or null
};

/// Some panels, and some of their lines.
struct TapPass {
    i64 column;
    i64 first;
    i64 lines;
};

/// Evaluates one column of points, for some lines of a panel. The points go `stride` apart.
using TapEvaluator = void(const float* taps, i64 lines, int column, float* to, i64 stride);

/// Evaluates the taps a column of points at a time, and calls `multiply(pass, point, rows, panels, patch)` for each
/// point. `taps_of(pass, room)` gives the words of the pass's first panel.
template <class TapsOf, class Multiply>
INGOT_INLINE void multiply_evaluated(const PointBlock& block, i64 all_lines, i64 deepest, bool taps_are_cold,
                                     TapsOf taps_of, TapEvaluator* evaluate, Multiply multiply) {
    constexpr i64 kWidth = kTilePanels * kPanelWidth;
    const i64 side = block.tile + 2;
    float* const points = block.scratch.rest() + block.layout.weights;
    for (i64 left = 0; left < block.columns; left += kWidth) {
        const i64 width = min(kWidth, block.columns - left);
        const i64 panels = kTilePanels > 1 ? ceil_div(width, kPanelWidth) : 1;
        const i64 share = taps_are_cold ? ceil_div(9 * kPanelWidth * panels, side * side) : 0;
        for (i64 first = 0; first < all_lines; first += deepest) {
            const TapPass pass{.column = block.column + left, .first = first, .lines = min(deepest, all_lines - first)};
            const i64 stride = (panels * pass.lines + 1) * kPanelWidth;
            const float* taps[kTilePanels];
            for (i64 panel = 0; panel < panels; ++panel) {
                taps[panel] = taps_of(TapPass{pass.column + panel * kPanelWidth, first, pass.lines},
                                      points + (side + 9) * stride - 9 * (panel + 1) * pass.lines * kPanelWidth);
            }
            const bool ends_panels = first + pass.lines == all_lines;
            const i64 to_next_pass = 9 * kPanelWidth * (ends_panels ? panels * all_lines - first : pass.lines);
            for (int column = 0, point = 0; column < side; ++column) {
                for (i64 panel = 0; panel < panels; ++panel) {
                    evaluate(taps[panel], pass.lines, column, points + panel * pass.lines * kPanelWidth, stride);
                }
                for (i64 row = 0; row < side; ++row, ++point) {
                    const i64 offset = point * block.layout.input_stride + first;
                    const Rows<float> rows{
                        .starts = block.scratch.starts(),
                        .count = block.count,
                        .offsets = &offset,
                        .taps = 1,
                        .depth = pass.lines,
                        .next = taps[point % panels] + to_next_pass + point / panels * share * pass.lines,
                        .next_share = share};
                    multiply(pass, point, rows, points + row * stride, block.products(point, left, width));
                }
            }
        }
    }
}

}  // namespace ingot::INGOT_ISA
