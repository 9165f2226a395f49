// The engine for unsigned bytes times signed ones. Its 32-bit sums are exact.
#include "kernels/matmul/matrix_tiles.h"
#include "kernels/matmul/octet_tiles.h"
#include "kernels/matmul/overlapped_tiles.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr i64 kChunkRows = 12;  // whose sums are computed before the epilogue takes them

/// Writes the sums of `count` rows. If that is odd, one more row is read and written.
template <ByteProduct How, int Vectors, bool Looks = false>
[[gnu::noinline]] void multiply_chunk(ByteBlock& block, const u8* const* starts, i64 count, i64 columns, i32* sums) {
    constexpr int kHeight = byte_tile_height(How);
    for (i64 column = 0; column < columns; column += Vectors * kLanes) {
        for (i64 row = 0; row < count; row += kHeight) {
            if (count - row <= 2) {
                multiply_byte_tile<How, Looks, 2, Vectors>(block, starts + row, column, sums + row * kGroupWidth);
            } else if (kHeight == 4 || count - row <= 4) {
                multiply_byte_tile<How, Looks, 4, Vectors>(block, starts + row, column, sums + row * kGroupWidth);
            } else if constexpr (kHeight > 4) {
                multiply_byte_tile<How, Looks, kHeight, Vectors>(block, starts + row, column, sums + row * kGroupWidth);
            }
        }
    }
}

/// With 16 lanes a tile spans the group. Otherwise it spans one panel at most.
constexpr int tile_vectors(int panels) { return kLanes == 16 ? panels : max(kRegisters / 8, 2); }

void find_starts(const Weights<u8>& weights, i32 excess, i64 columns, i32* start) {
    for (i64 column = 0; column < ceil_div(columns, kPanelWidth) * kPanelWidth; column += kLanes) {
        __builtin_prefetch(weights.totals + kGroupWidth + column);
        store(AllLanes{}, start + column, load(AllLanes{}, weights.totals + column) * -excess);
    }
}

/// A lone row reads several panels side by side, so that no sum waits for the one before.
template <ByteProduct How, int Panels>
void multiply_lone_row(const Rows<u8>& rows, const Weights<u8>& weights, i32* results) {
    constexpr int kVectorsInLine = kPanelWidth / kLanes;
    const i64 quads = ceil_div(rows.depth, kQuadBytes);
    const i64 panel_bytes = rows.taps * quads * kLineBytes;
    const i32 excess = weights.zero_point - (How == ByteProduct::kDot ? kDotShift : 0);
    Ints sums[Panels * kVectorsInLine] = {};
    const i8* line = weights.data;
    for (i64 tap = 0; tap < rows.taps; ++tap) {
        const u8* pixels = rows.starts[0] + rows.offsets[tap];
#pragma GCC unroll 1
        for (const u8* end = pixels + (quads * kQuadBytes); pixels != end; pixels += kQuadBytes, line += kLineBytes) {
            i32 quad = 0;
            __builtin_memcpy(&quad, pixels, sizeof(quad));
            unrolled<Panels * kVectorsInLine>([&](int vector) INGOT_INLINE_LAMBDA {
                const i8* own = line + (vector / kVectorsInLine * panel_bytes);
                sums[vector] = add_products<How>(
                    sums[vector], splat(quad),
                    load(AllLanes{}, reinterpret_cast<const i32*>(own) + (vector % kVectorsInLine * kLanes)));
            });
        }
    }
    unrolled<Panels * kVectorsInLine>([&](int vector) INGOT_INLINE_LAMBDA {
        const i64 column = i64{vector} * kLanes;
        store(AllLanes{}, results + column, sums[vector] - (load(AllLanes{}, weights.totals + column) * excess));
    });
}

/// Gives the layer's own tiles the rows that suit them, and returns how many those were.
INGOT_INLINE i64 overlap_first_rows(ByteBlock& block, const Rows<u8>& rows, const Weights<u8>& weights,
                                    Patch<i32> patch, const Destination<i32>& destination) {
    if (weights.overlapped == nullptr || patch.columns != kGroupWidth || rows.count < kFewestOverlappedRows ||
        block.taps * block.run_bytes < kOverlappedRows * kQuadBytes) {
        return 0;
    }
    const i64 rest = rows.count % kOverlappedRows;
    patch.rows = rows.count - (rest == 1 || rest == 2 ? rest + kOverlappedRows : rest);
    weights.overlapped(block, rows.starts, patch, destination);
    return patch.rows;
}

template <ByteProduct How>
void multiply_in_place(const Rows<u8>& rows, const Weights<u8>& weights, const i32* start, Patch<i32> patch,
                       const Destination<i32>& destination) {
    constexpr decltype(&multiply_chunk<How, 1>) kChunks[] = {
        multiply_chunk<How, tile_vectors(1)>, multiply_chunk<How, tile_vectors(2)>,
        multiply_chunk<How, tile_vectors(3)>, multiply_chunk<How, tile_vectors(4)>};
    const int panels = static_cast<int>(ceil_div(patch.columns, kPanelWidth));
    // The tiles share out the weights of the next group.
    const i64 step = ceil_div(tile_vectors(panels) * i64{sizeof(Ints)}, ceil_div(rows.count, byte_tile_height(How)));
    ByteBlock block{.offsets = rows.offsets,
                    .taps = rows.taps,
                    .run_bytes = ceil_div(rows.depth, kQuadBytes) * kQuadBytes,
                    .weights = weights.data,
                    .are_small = weights.are_small,
                    .start = start,
                    .ahead = weights.after(panels * kPanelWidth, rows.taps, rows.depth).data,
                    .ahead_step = min(step, kCacheLine)};
    auto multiply_rows = kChunks[panels - 1];
    // With AVX2 a tile has one panel, and processors with more lanes mostly have a dot product.
    if constexpr (kHasPairs && kLanes == 8 && How != ByteProduct::kDot) {
        multiply_rows = weights.are_small != nullptr ? multiply_chunk<How, tile_vectors(1), true> : multiply_rows;
    }
    i64 done = How == ByteProduct::kDot ? overlap_first_rows(block, rows, weights, patch, destination) : 0;
    patch.row += done;
    for (; done < rows.count; done += patch.rows, patch.row += patch.rows) {
        // A last tile of two rows would wait for its weights, so it gets two more from a tall one.
        const i64 left = rows.count - done;
        const i64 tall = left > kChunkRows ? kChunkRows : kChunkRows / 2;
        const bool leaves_two = byte_tile_height(How) > 4 && left > tall && left <= tall + 2;
        patch.rows = leaves_two ? tall - 2 : min(kChunkRows, left);
        const u8* const* starts = rows.starts + done;
        const u8* with_last_twice[kChunkRows];
        if (patch.rows % 2 != 0) {
            for (i64 row = 0; row <= patch.rows; ++row) {
                with_last_twice[row] = starts[min(row, patch.rows - 1)];
            }
            starts = with_last_twice;
        }
        destination.prefetch(patch);
        multiply_rows(block, starts, patch.rows, patch.columns, const_cast<i32*>(patch.sums));
        destination.write(patch);
    }
}

template <ByteProduct How>
void multiply_by(const Rows<u8>& rows, const Weights<u8>& weights, const Patch<i32>& patch,
                 const Destination<i32>& destination) {
    if (rows.count == 1) {
        constexpr int kTogether = min(kLanes / 2, 4);
        for (i64 column = 0; column < patch.columns;) {
            const bool is_wide = patch.columns - column > (kTogether - 1) * kPanelWidth;
            (is_wide ? multiply_lone_row<How, kTogether>
                     : multiply_lone_row<How, 1>)(rows, weights.after(column, rows.taps, rows.depth),
                                                  const_cast<i32*>(patch.sums) + column);
            column += (is_wide ? kTogether : 1) * kPanelWidth;
        }
        destination.write(patch);
        return;
    }
    alignas(kCacheLine) i32 start[kGroupWidth];
    find_starts(weights, weights.zero_point - (How == ByteProduct::kDot ? kDotShift : 0), patch.columns, start);
    if constexpr (kHasOctets && How == ByteProduct::kDot) {
        const bool has_matrix = (weights.features & kByteMatrix) != 0;
        (has_matrix ? multiply_in_octets<ByteProduct::kMatrix> : multiply_in_octets<How>)(rows, weights, start, patch,
                                                                                          destination);
    } else {
        multiply_in_place<How>(rows, weights, start, patch, destination);
    }
}

/// The rows where they lie, if they are in lines of an image with little between those. Otherwise it has none.
MatrixRows evenly_spaced_rows(const Rows<u8>& rows) {
    if (rows.count < kMatrixSide || rows.depth % kCacheLine != 0 || rows.starts[1] <= rows.starts[0]) {
        return {};
    }
    const u8* const first = rows.starts[0];
    const i64 step = rows.starts[1] - first;
    i64 results = 2;
    while (results < rows.count && rows.starts[results] == first + results * step) {
        ++results;
    }
    const i64 period = results < rows.count ? (rows.starts[results] - first) / step : results;
    bool repeats = period >= results;
    for (i64 row = results; row < rows.count; ++row) {
        repeats = repeats && rows.starts[row] - rows.starts[row - results] == period * step;
    }
    const i64 count = (rows.starts[rows.count - 1] - first) / step + 1;
    if (!repeats || ceil_div(count, kMatrixSide) * 5 > ceil_div(rows.count, kMatrixSide) * 6) {
        return {};
    }
    return {.first = first,
            .count = count,
            .row_bytes = step,
            .run_lines = rows.depth / kQuadBytes,
            .offsets = rows.offsets,
            .pattern =
                period > results ? RowPattern{.results = results, .period = period, .stride = results} : RowPattern{}};
}

MatrixRows gathered_rows(const Rows<u8>& given, PreparedBlock& block) {
    const Rows<u8> rows = given;  // a copy, which the stores cannot be suspected of changing
    const i64 run_words = ceil_div(rows.depth, kQuadBytes);
    const i64 row_bytes = prepared_row_bytes(rows.taps * run_words * kQuadBytes);
    for (i64 row = 0; row < rows.count && !rows.is_prepared; ++row) {
        i32* to = block.row<i32>(row, row_bytes);
        for (i64 tap = 0; tap < rows.taps; ++tap, to += run_words) {
            const u8* run = rows.starts[row] + rows.offsets[tap];  // at any address
            i64 at = 0;
            for (; at + kLanes <= run_words; at += kLanes) {
                __builtin_memcpy(to + at, run + at * kQuadBytes, sizeof(Ints));
            }
            if (at < run_words) {
                store(AllLanes{}, to + at,
                      load(FirstLanes{static_cast<int>(run_words - at)}, reinterpret_cast<const i32*>(run) + at));
            }
        }
        store(AllLanes{}, to, Ints{});
    }
    return {.first = block.row<i32>(0, row_bytes),
            .count = rows.count,
            .row_bytes = row_bytes,
            .run_lines = rows.taps * run_words};
}

void multiply_tiles(const Rows<u8>& rows, const Weights<u8>& weights, const Patch<i32>& patch,
                    const Destination<i32>& destination) {
    alignas(kCacheLine) i32 start[kGroupWidth];
    find_starts(weights, weights.zero_point, patch.columns, start);
    const MatrixRows in_place = evenly_spaced_rows(rows);
    const MatrixProblem problem{.left = in_place.count > 0 ? in_place : gathered_rows(rows, *weights.prepared),
                                .panels = reinterpret_cast<const i32*>(weights.data),
                                .lines = rows.taps * ceil_div(rows.depth, kQuadBytes),
                                .start = start};
    Lookahead lookahead = lookahead_for(rows, problem, patch.columns);
    multiply_on_matrix_unit(problem, patch, destination, lookahead);
}

}  // namespace

void multiply_bytes(const Rows<u8>& rows, const Weights<u8>& weights, const Patch<i32>& patch,
                    BlockScratch& /*scratch*/, const Destination<i32>& destination) {
    if (kHasMatrixUnit && (weights.features & kMatrixUnit) != 0 && rows.count >= kFewestMatrixRows) {
        multiply_tiles(rows, weights, patch, destination);
        return;
    }
    constexpr ByteProduct kDot = kHasDot ? ByteProduct::kDot : ByteProduct::kHalves;
    auto without_dot = multiply_by<ByteProduct::kHalves>;
    if constexpr (kHasPairs) {
        without_dot = weights.pairs_fit ? multiply_by<ByteProduct::kPairs> : without_dot;
    }
    ((weights.features & kDotProduct) != 0 ? multiply_by<kDot> : without_dot)(rows, weights, patch, destination);
}

}  // namespace ingot::INGOT_ISA
