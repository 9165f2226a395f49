// Attention's two products in fewer bits.
#pragma once

#include "kernels/attention/attention.h"
#include "kernels/matmul/tile.h"

namespace ingot::INGOT_ISA {

/// A block of keys and values, with the first key in row 0.
struct KeyBlock {
    i64 first;
    i64 count;
    StridedMatrix keys;
    StridedMatrix values;
};

/// The matrices of a tile of queries, with a column for each.
struct TileMatrices {
    i64 vectors;
    float* queries;  // [depth]
    float* scores;   // [keys]
    float* sums;     // [width]
};

/// All of them round in the memory that the floats would take. The rows of keys and values must be contiguous.
struct RoundedAttention {
    void (*round_queries)(const AttentionHead& head, const TileMatrices& tile);
    KeyBlock (*round_keys)(const AttentionHead& head, const KeyBlock& block, float* keys, float* values);
    void (*score)(const AttentionHead& head, const KeyBlock& rounded, const TileMatrices& tile);
    /// The scores are weights by now. `decay` is what the sums are multiplied by first.
    void (*add_values)(const AttentionHead& head, const KeyBlock& rounded, const TileMatrices& tile,
                       const Floats* decay);
    // If set, these come before and after the products of a group of queries.
    void (*start)() = nullptr;
    void (*stop)() = nullptr;
};

/// Each query, key and value has a unit of its own, so one that a mask hides costs the others no digits. One that is
/// out of range gets NaN, which sends its queries to the path of lone_query.h.
extern const RoundedAttention kShortAttention;
/// Only the matrix unit is quicker in bfloat16. Without it this is `kShortAttention`.
const RoundedAttention* bfloat_attention(Features features);

/// Calls `multiply(rows, first)` for tiles of at most `Rows`, until all `count` are done.
template <int Rows, class Multiply>
INGOT_INLINE void for_each_row_tile(i64 first, i64 count, Multiply multiply) {
    // A last tile of very few rows would wait for its sums, so the last two share what is left.
    const auto leaves_few = [](i64 rest) { return Rows > 4 && (rest == 1 || rest == 2); };
    for (; count - first >= Rows && !leaves_few(count - first - Rows); first += Rows) {
        multiply(UnrolledStep<Rows>{}, first);
    }
    if constexpr (Rows > 1) {
        for_each_row_tile<(Rows > 4 ? 4 : Rows - 1)>(first, count, multiply);
    }
}

/// The most vectors in a tile of queries, and the rows that fit beside so many.
constexpr int kWidestQueryTile = (kLanes == 16 ? kAttentionQueryBlock : kPanelWidth) / kLanes;
constexpr int rows_beside(int vectors) { return static_cast<int>(min(kMostTileRows, kRegisters * 3 / 4 / vectors)); }

}  // namespace ingot::INGOT_ISA
