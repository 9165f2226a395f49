// The engine for float64. Its panels have 16 columns too.
#include "kernels/matmul/product.h"

namespace ingot::INGOT_ISA {
namespace {

/// One register.
using Doubles = double __attribute__((vector_size(sizeof(Floats))));

constexpr i64 kDoubleLanes = kLanes / 2;
constexpr i64 kTileVectors = min(kRegisters / 8, kPanelWidth / kDoubleLanes);
constexpr i64 kTileHeight = 6;
constexpr i64 kRowsTogether = 20 * kTileHeight;  // whose sums wait in the scratch
constexpr i64 kDeepestDoubles = 1024;            // this much of a panel stays in the cache while those rows go by

static_assert(kRowsTogether * kGroupWidth * sizeof(double) <= sizeof(BlockScratch::sums));

/// Of the depth: the same steps of some runs.
struct Stretch {
    const i64* offsets;
    i64 taps;
    i64 first;
    i64 steps;
    bool resumes;
};

template <int Height, int Vectors>
void multiply_double_tile(const Stretch& stretch, const double* const* given, const double* weights, double* sums) {
    const double* starts[Height];
    Doubles tile[Height][Vectors] = {};
    const auto for_each_total = [&](auto body) INGOT_INLINE_LAMBDA {
#pragma unroll
        for (int at = 0; at < Height * Vectors; ++at) {
            body(tile[at / Vectors][at % Vectors], sums + at / Vectors * kGroupWidth + at % Vectors * kDoubleLanes);
        }
    };
#pragma unroll
    for (int row = 0; row < Height; ++row) {
        starts[row] = given[row] + stretch.first;
    }
    if (stretch.resumes) {
        for_each_total([](Doubles& total, const double* place) { __builtin_memcpy(&total, place, sizeof(total)); });
    }
    for (i64 tap = 0; tap < stretch.taps; ++tap) {
#pragma nounroll
        for (i64 at = stretch.offsets[tap], end = at + stretch.steps; at != end; ++at, weights += kPanelWidth) {
            Doubles right[Vectors];
            __builtin_memcpy(right, weights, sizeof(right));
#pragma unroll
            for (int row = 0; row < Height; ++row) {
#pragma unroll
                for (int vector = 0; vector < Vectors; ++vector) {
                    tile[row][vector] = starts[row][at] * right[vector] + tile[row][vector];
                }
            }
        }
    }
    for_each_total([](Doubles total, double* place) { __builtin_memcpy(place, &total, sizeof(total)); });
}

template <int Vectors>
constexpr decltype(&multiply_double_tile<1, 1>) kByHeight[kTileHeight] = {
    multiply_double_tile<1, Vectors>, multiply_double_tile<2, Vectors>, multiply_double_tile<3, Vectors>,
    multiply_double_tile<4, Vectors>, multiply_double_tile<5, Vectors>, multiply_double_tile<6, Vectors>};

/// `weights` is the stretch's first line in the patch's first panel.
void multiply_stretch(const Stretch& stretch, const double* const* starts, const double* weights, i64 depth,
                      const Patch<double>& patch) {
    for (i64 column = 0; column < patch.columns; column += kTileVectors * kDoubleLanes) {
        const auto& tiles = patch.columns - column <= kDoubleLanes ? kByHeight<1> : kByHeight<kTileVectors>;
        const i64 lane = column % kPanelWidth;
        for (i64 row = 0; row < patch.rows; row += kTileHeight) {
            tiles[min(kTileHeight, patch.rows - row) - 1](stretch, starts + row,
                                                          weights + (column - lane) * depth + lane,
                                                          const_cast<double*>(patch.sums) + row * kGroupWidth + column);
        }
    }
}

}  // namespace

void multiply_f64(const Rows<double>& rows, const Weights<double>& weights, const Patch<double>& patch,
                  BlockScratch& /*scratch*/, const Destination<double>& destination) {
    const i64 taps_together = max(kDeepestDoubles / max(rows.depth, 1), 1);
    const i64 deepest = rows.count > kTileHeight ? kDeepestDoubles : rows.depth;
    Patch<double> part = patch;
    for (i64 top = 0; top < rows.count; top += kRowsTogether, part.row += kRowsTogether) {
        part.rows = min(kRowsTogether, rows.count - top);
        for (i64 tap = 0; tap < rows.taps; tap += taps_together) {
            i64 first = 0;
            do {
                const Stretch stretch{.offsets = rows.offsets + tap,
                                      .taps = min(taps_together, rows.taps - tap),
                                      .first = first,
                                      .steps = min(deepest, rows.depth - first),
                                      .resumes = tap + first > 0};
                multiply_stretch(stretch, rows.starts + top,
                                 weights.data + weights.offset + (tap * rows.depth + first) * kPanelWidth,
                                 rows.taps * rows.depth, part);
                first += deepest;
            } while (first < rows.depth);
        }
        destination.write(part);
    }
}

}  // namespace ingot::INGOT_ISA
