// The engine for float64. Its panels have 16 columns too.
#include "kernels/matmul/product.h"

namespace ingot::INGOT_ISA {
namespace {

/// One register.
using Doubles = double __attribute__((vector_size(sizeof(Floats))));

constexpr i64 kDoubleLanes = kLanes / 2;
constexpr i64 kTileVectors = min(kRegisters / 8, kPanelWidth / kDoubleLanes);
constexpr i64 kTileHeight = 6;
constexpr i64 kRowsTogether = 4 * kTileHeight;  // whose sums are computed before the epilogue takes them

template <int Height>
void multiply_double_tile(const Rows<double>& rows, i64 top, const double* weights, double* sums) {
    const double* starts[Height];
#pragma unroll
    for (int row = 0; row < Height; ++row) {
        starts[row] = rows.starts[top + row];
    }
    Doubles tile[Height][kTileVectors] = {};
    for (i64 tap = 0; tap < rows.taps; ++tap) {
#pragma nounroll
        for (i64 at = rows.offsets[tap], end = at + rows.depth; at != end; ++at, weights += kPanelWidth) {
            Doubles right[kTileVectors];
            __builtin_memcpy(right, weights, sizeof(right));
#pragma unroll
            for (int row = 0; row < Height; ++row) {
#pragma unroll
                for (int vector = 0; vector < kTileVectors; ++vector) {
                    tile[row][vector] = starts[row][at] * right[vector] + tile[row][vector];
                }
            }
        }
    }
#pragma unroll
    for (int at = 0; at < Height * kTileVectors; ++at) {
        const Doubles sum = tile[at / kTileVectors][at % kTileVectors];
        __builtin_memcpy(sums + at / kTileVectors * kGroupWidth + at % kTileVectors * kDoubleLanes, &sum, sizeof(sum));
    }
}

}  // namespace

void multiply_f64(const Rows<double>& rows, const Weights<double>& weights, const Patch<double>& patch,
                  BlockScratch& /*scratch*/, const Destination<double>& destination) {
    constexpr decltype(&multiply_double_tile<1>) kByHeight[kTileHeight] = {
        multiply_double_tile<1>, multiply_double_tile<2>, multiply_double_tile<3>,
        multiply_double_tile<4>, multiply_double_tile<5>, multiply_double_tile<6>};
    Patch<double> part = patch;
    for (i64 top = 0; top < rows.count; top += kRowsTogether, part.row += kRowsTogether) {
        part.rows = min(kRowsTogether, rows.count - top);
        for (i64 column = 0; column < patch.columns; column += kTileVectors * kDoubleLanes) {
            const i64 lane = column % kPanelWidth;
            const Weights<double> panel = weights.after(column - lane, rows.taps, rows.depth);
            for (i64 row = 0; row < part.rows; row += kTileHeight) {
                kByHeight[min(kTileHeight, part.rows - row) - 1](
                    rows, top + row, panel.data + panel.offset + lane,
                    const_cast<double*>(patch.sums) + row * kGroupWidth + column);
            }
        }
        destination.write(part);
    }
}

}  // namespace ingot::INGOT_ISA
