// The engine for a few columns, which would leave most of a panel empty. The lanes run along the depth instead, and are
// added up at the end. The weights are `[columns][depth]`, and the sums lie column by column too.
#include "kernels/matmul/product.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr int kQuad = 4;
constexpr int kMostTileColumns = 3;

/// In each group of four lanes: the first two of `a` and of `b` plus their last two, `Width` at a time in turns.
template <int Width>
INGOT_INLINE Floats add_halves(Floats a, Floats b) {
    Floats first{};
    Floats second{};
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
        const int from = lane / kQuad * kQuad + (Width == 1 ? lane % kQuad / 2 : lane % 2);
        first[lane] = (lane / Width % 2 == 0 ? a : b)[from];
        second[lane] = (lane / Width % 2 == 0 ? a : b)[from + 2];
    }
    return first + second;
}

/// Stores the sum of the lanes of each of four vectors.
INGOT_INLINE void store_totals(const Floats* four, float* to) {
    const Floats parts = add_halves<2>(add_halves<1>(four[0], four[1]), add_halves<1>(four[2], four[3]));
    using Quad = float __attribute__((vector_size(kQuad * sizeof(float))));
    Quad quads[kLanes / kQuad];
    __builtin_memcpy(quads, &parts, sizeof(parts));
#pragma unroll
    for (int part = 1; part < kLanes / kQuad; ++part) {
        quads[0] += quads[part];
    }
    __builtin_memcpy(to, quads, sizeof(Quad));
}

/// What to prefetch, at that many bytes for each vector of a tile's depth.
struct Stream {
    const char* address;
    i64 step;
};

/// The last tile repeats its last row.
template <int Height, int Columns>
void multiply_columns(const Rows<float>& given, const float* first_weights, float* sums, Stream& stream) {
    Stream ahead = stream;
    const Rows<float> rows = given;
    const i64 column_stride = rows.taps * rows.depth;
    for (i64 top = 0; top < rows.count; top += Height) {
        const float* starts[Height];
#pragma unroll
        for (int row = 0; row < Height; ++row) {
            starts[row] = rows.starts[min(top + row, rows.count - 1)];
        }
        Floats tile[Columns][Height] = {};
        const float* weights = first_weights;
        for (i64 tap = 0; tap < rows.taps; ++tap) {
            const i64 offset = rows.offsets[tap];
            for_each_vector(offset, offset + rows.depth, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
                __builtin_prefetch(ahead.address, 0, 2);
                ahead.address += ahead.step;
                Floats right[Columns];
#pragma unroll
                for (int column = 0; column < Columns; ++column) {
                    right[column] = load(lanes, weights + column * column_stride);
                }
#pragma unroll
                for (int row = 0; row < Height; ++row) {
                    const Floats left = load(lanes, starts[row] + at);
#pragma unroll
                    for (int column = 0; column < Columns; ++column) {
                        tile[column][row] = left * right[column] + tile[column][row];
                    }
                }
                weights += lanes.count;
            });
        }
#pragma unroll
        for (int quad = 0; quad < Columns * Height; quad += kQuad) {
            store_totals(&tile[quad / Height][quad % Height],
                         sums + quad / Height * kMostBlockRows + top + quad % Height);
        }
    }
    stream = ahead;
}

}  // namespace

void multiply_thin(const Rows<float>& rows, const Weights<float>& weights, const Patch<float>& patch,
                   BlockScratch& scratch, const Destination<float>& destination) {
    constexpr decltype(&multiply_columns<kQuad, 2>) kTiles[] = {multiply_columns<2 * kQuad, 1>,
                                                                multiply_columns<kQuad, 2>, multiply_columns<kQuad, 3>};
    const float* first = static_cast<const float*>(weights.data) + weights.offset;
    const i64 depth = rows.taps * rows.depth;
    // Whichever operand is the longer comes from afar: the next block of rows, or the next columns.
    constexpr i64 kVectorBytes = sizeof(Floats);
    Stream stream{.address = reinterpret_cast<const char*>(first + patch.columns * depth),
                  .step = kMostTileColumns * kVectorBytes / ceil_div(rows.count, kQuad)};
    if (rows.next != nullptr) {
        stream = {.address = reinterpret_cast<const char*>(rows.next),
                  .step = kQuad * kVectorBytes / ceil_div(patch.columns, kMostTileColumns)};
    }
    stream.step = min(stream.step, kCacheLine);

    // One row would leave most of each tile idle, so it changes places with the columns.
    if (rows.count == 1 && rows.taps == 1) {
        const float* columns[kGroupWidth];
        for (i64 column = 0; column < patch.columns; ++column) {
            columns[column] = first + column * depth;
        }
        const i64 offset = 0;
        kTiles[0]({.starts = columns, .count = patch.columns, .offsets = &offset, .taps = 1, .depth = depth},
                  rows.starts[0] + rows.offsets[0], scratch.sums, stream);
        destination.write(patch);
        return;
    }
    for (i64 column = 0; column < patch.columns;) {
        const i64 left = patch.columns - column;
        const i64 width = ceil_div(left, ceil_div(left, kMostTileColumns));
        kTiles[width - 1](rows, first + column * depth, scratch.sums + column * kMostBlockRows, stream);
        column += width;
    }
    Patch<float> turned = patch;
    turned.sums_stride = 1;
    turned.column_stride = kMostBlockRows;
    destination.write(turned);
}

}  // namespace ingot::INGOT_ISA
