// Attention's two products in bfloat16, on the matrix unit. With the queries in the lanes, pairs of their rows are the
// right side of a tile as they lie, and so are the weights. The values are turned to become a left side.
#include "kernels/simd/matrix_unit.h"

#include "kernels/attention/rounded.h"
#include "kernels/general/squares.h"
#include "kernels/matmul/prepared.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr i64 kValueWords = kAttentionKeyBlock / 2;  // in a row of the turned values
static_assert(kValueWords % kMatrixSide == 0);

/// Of so many numbers in pairs, up to a whole tile.
INGOT_INLINE i64 words_for(i64 count) { return ceil_div(count, 2 * kMatrixSide) * kMatrixSide; }

/// Pairs the first `count` rows of a matrix in place, and fills the last tile with zeros.
void pair_rows(float* matrix, i64 columns, i64 count) {
    auto* to = reinterpret_cast<i32*>(matrix);
    for (const float *row = matrix, *end = matrix + count * columns; row < end; row += 2 * columns, to += columns) {
        for (i64 at = 0; at < columns; at += kLanes) {
            const Floats second = row + columns < end ? load(AllLanes{}, row + columns + at) : Floats{};
            store(AllLanes{}, to + at, bfloats_in_pairs(load(AllLanes{}, row + at), second));
        }
    }
    __builtin_memset(to, 0, (words_for(count) - ceil_div(count, 2)) * columns * sizeof(i32));
}

void round_queries(const AttentionHead& head, const TileMatrices& tile) {
    pair_rows(tile.queries, tile.vectors * kLanes, head.depth);
}

KeyBlock round_keys(const AttentionHead& head, const KeyBlock& block, float* keys, float* values) {
    const i64 key_words = words_for(head.depth);
    for (i64 key = 0; key < block.count; ++key) {
        round_to_bfloats(block.keys.at(key, 0), head.depth, reinterpret_cast<u16*>(keys + key * key_words));
    }
    for (i64 word = 0; word < words_for(block.count); word += kLanes) {
        for_each_vector(0, head.width, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
            const auto value = [&](i64 key) INGOT_INLINE_LAMBDA {
                return key < block.count ? load(lanes, block.values.at(key, 0) + at) : Floats{};
            };
            Floats square[kLanes];
            unrolled<kLanes>([&](int pair) INGOT_INLINE_LAMBDA {
                square[pair] =
                    bit_cast<Floats>(bfloats_in_pairs(value(2 * (word + pair)), value(2 * (word + pair) + 1)));
            });
            transpose_square(square);
            unrolled<kLanes>([&](int row) INGOT_INLINE_LAMBDA {
                store(AllLanes{}, values + (at + row) * kValueWords + word, square[row]);
            });
        });
    }
    return {block.first, block.count, {keys, key_words, 1}, {values, kValueWords, 1}};
}

/// One tile of the rows of `left` times all `columns` of `right`.
INGOT_INLINE void multiply_rows(StridedMatrix left, const float* right, i64 words, i64 columns, float* results) {
    enum : u8 { kLeft = 3, kRight };
    const auto for_each_tile = [&](auto body) INGOT_INLINE_LAMBDA {
        unrolled<kAttentionQueryBlock / kMatrixSide>([&]<int At>(UnrolledStep<At> at) INGOT_INLINE_LAMBDA {
            if (At * kMatrixSide < columns) {
                body(at);
            }
        });
    };
    MatrixTiles tiles;
    for_each_tile([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA { tiles.zero<At>(); });
    for (i64 word = 0; word < words; word += kMatrixSide) {
        tiles.load<kLeft>(left.data + word, left.row_stride * kQuadBytes);
        for_each_tile([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA {
            tiles.load<kRight + At>(right + word * columns + At * kMatrixSide, columns * kQuadBytes);
            tiles.add_product<MatrixOperands::kBfloats, At, kLeft, kRight + At>();
        });
    }
    for_each_tile([&]<int At>(UnrolledStep<At>)
                      INGOT_INLINE_LAMBDA { tiles.store<At>(results + At * kMatrixSide, columns * kQuadBytes); });
}

void score(const AttentionHead& head, const KeyBlock& rounded, const TileMatrices& tile) {
    const i64 columns = tile.vectors * kLanes;
    for (i64 key = 0; key < rounded.count; key += kMatrixSide) {
        multiply_rows(rounded.keys.from_row(key), tile.queries, words_for(head.depth), columns,
                      tile.scores + key * columns);
    }
}

/// Each tile of rows is added to the sums while the unit computes the next.
void add_values(const AttentionHead& head, const KeyBlock& rounded, const TileMatrices& tile, const Floats* decay) {
    const i64 columns = tile.vectors * kLanes;
    pair_rows(tile.scores, columns, rounded.count);
    const auto room = [&](i64 row) { return tile.scores + (kValueWords + (row & kMatrixSide)) * columns; };
    for (i64 row = 0; row < head.width + kMatrixSide; row += kMatrixSide) {
        if (row < head.width) {
            multiply_rows(rounded.values.from_row(row), tile.scores, words_for(rounded.count), columns, room(row));
        }
        for (i64 vector = 0; row > 0 && vector < tile.vectors; ++vector) {
            const float* added = room(row - kMatrixSide) + vector * kLanes;
            float* sums = tile.sums + (row - kMatrixSide) * columns + vector * kLanes;
            const Floats factor = decay[vector];
            unrolled<kMatrixSide>([&](int line) INGOT_INLINE_LAMBDA {
                const i64 at = line * columns;
                store(AllLanes{}, sums + at, load(AllLanes{}, sums + at) * factor + load(AllLanes{}, added + at));
            });
        }
    }
}

constexpr RoundedAttention kOnMatrixUnit{.round_queries = round_queries,
                                         .round_keys = round_keys,
                                         .score = score,
                                         .add_values = add_values,
                                         .start = MatrixTiles::set_up,
                                         .stop = MatrixTiles::release};

}  // namespace

const RoundedAttention* bfloat_attention(Features features) {
    return kHasMatrixUnit && (features & kMatrixUnit) != 0 ? &kOnMatrixUnit : &kShortAttention;
}

}  // namespace ingot::INGOT_ISA
