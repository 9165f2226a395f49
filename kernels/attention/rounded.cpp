#include "kernels/attention/rounded.h"

#include "kernels/matmul/shorts.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr float kNotANumber = __builtin_nanf("");
// Under this unit, what a query or key of tiny numbers loses cannot show in a score.
constexpr float kLargestUnit = 0x1p24F;
// A value's codes are bounded one by one, and so the weights' by their sum.
constexpr float kLargestValueCode = 8191;
constexpr float kLargestWeightTotal = 262'000;

// Rounded, each matrix takes the first half of its memory. Its units follow.
INGOT_INLINE i64 half_room(i64 count) { return attention_room_for(count) / 2; }
INGOT_INLINE i64 key_words(const AttentionHead& head) { return ceil_div(head.depth, 2 * kPanelWidth) * kPanelWidth; }
INGOT_INLINE const float* key_units(const KeyBlock& rounded) { return rounded.keys.at(kAttentionKeyBlock, 0); }
INGOT_INLINE const float* value_units(const KeyBlock& rounded) { return rounded.values.at(kAttentionKeyBlock / 2, 0); }

INGOT_INLINE Floats checked(Floats units) { return select(units < kLargestUnit, units, splat(kNotANumber)); }

/// Pairs the first `count` rows of a matrix in place, for the vector of columns at `first`.
template <class Row>
INGOT_INLINE void pair_rows(float* first, i64 stride, i64 count, Floats factor, Row row_of) {
    for (i64 row = 0; row < count; row += 2) {
        const Floats second = row + 1 < count ? row_of(row + 1) : Floats{};
        store(AllLanes{}, reinterpret_cast<i32*>(first) + row / 2 * stride,
              shorts_in_pairs(row_of(row), factor, second, factor));
    }
}

void round_queries(const AttentionHead& head, const TileMatrices& tile) {
    const i64 columns = tile.vectors * kLanes;
    for (float* first = tile.queries; first < tile.queries + columns; first += kLanes) {
        const auto row_of = [&](i64 step) { return load(AllLanes{}, first + step * columns); };
        Floats squares = splat(0x1p-120F);
        for (i64 step = 0; step < head.depth; ++step) {
            squares = row_of(step) * row_of(step) + squares;
        }
        const Floats units = sqrt(squares) * (1 / kShortRowNorm);
        pair_rows(first, columns, head.depth, 1.0F / units, row_of);
        store(AllLanes{}, first + half_room(head.depth) * columns, checked(units));
    }
}

float value_unit(const float* value, i64 width) {
    const auto larger = [](Ints a, Ints b) { return a < b ? b : a; };
    Ints bits = {};  // those of magnitudes have their order, with NaN last
    for_each_vector(0, width,
                    [&](auto lanes, i64 at) { bits = larger(bits, bit_cast<Ints>(abs(load(lanes, value + at)))); });
    const auto largest = bit_cast<float>(fold_lanes(bits, larger));
    return largest == 0 || (largest > 0x1p-60F && largest < 0x1p60F) ? largest * (1 / kLargestValueCode) : kNotANumber;
}

KeyBlock round_keys(const AttentionHead& head, const KeyBlock& block, float* keys, float* values) {
    const KeyBlock rounded{
        block.first, block.count, {keys, key_words(head), 1}, {values, attention_room_for(head.width), 1}};
    for (i64 first = 0; first < block.count; first += kLanes) {
        const Floats units = round_to_shorts(
            min(kLanes, block.count - first), head.depth, [&](i64 key) { return block.keys.at(first + key, 0); },
            [&](i64 key) { return reinterpret_cast<i32*>(keys) + (first + key) * rounded.keys.row_stride; });
        store(AllLanes{}, const_cast<float*>(key_units(rounded)) + first, checked(units));
    }
    auto* const units = const_cast<float*>(value_units(rounded));
    for (i64 key = 0; key < block.count; ++key) {
        units[key] = value_unit(block.values.at(key, 0), head.width);
    }
    for (i64 key = 0; key < block.count; key += 2) {
        const i64 next = min(key + 1, block.count - 1);  // the weight after the last is zero
        const auto factor = [&](i64 own) { return splat(units[own] > 0 ? 1 / units[own] : 0); };
        const Floats factors[] = {factor(key), factor(next)};
        for_each_vector(0, head.width, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
            store(AllLanes{}, reinterpret_cast<i32*>(values) + key / 2 * rounded.values.row_stride + at,
                  shorts_in_pairs(load(lanes, block.values.at(key, 0) + at), factors[0],
                                  load(lanes, block.values.at(next, 0) + at), factors[1]));
        });
    }
    return rounded;
}

template <WordProduct* Add, int Vectors>
struct ShortProducts {
    static constexpr int kColumns = Vectors * kLanes;

    /// Calls `use(row, column, sums)` with each vector of `left` times `right`.
    template <class Use>
    INGOT_INLINE static void multiply(StridedMatrix left, i64 count, i64 lines, const float* right, Use use) {
        for_each_row_tile<rows_beside(Vectors)>(
            0, count, [&]<int Rows>(UnrolledStep<Rows>, i64 first) INGOT_INLINE_LAMBDA {
                const i32* rows[Rows];
                unrolled<Rows>([&](int row) INGOT_INLINE_LAMBDA { rows[row] = as_words(left.at(first + row, 0)); });
                Ints tile[Rows][Vectors] = {};
                const i32* line = as_words(right);
                const i32* const end = line + lines * kColumns;
                i64 offset = 0;
                const auto add_line = [&](int /*number*/) INGOT_INLINE_LAMBDA {
                    add_words<Add>(
                        tile, [&](int row) INGOT_INLINE_LAMBDA { return rows[row][offset]; },
                        [&](int vector) INGOT_INLINE_LAMBDA { return load(AllLanes{}, line + vector * kLanes); });
                    offset += left.column_stride;
                    line += kColumns;
                };
                if (lines % kLinesTogether != 0) {
                    add_line(0);
                }
#pragma nounroll
                while (line != end) {
                    unrolled<kLinesTogether>(add_line);
                }
                unrolled<Rows * Vectors>([&](int at) INGOT_INLINE_LAMBDA {
                    use(first + at / Vectors, at % Vectors * kLanes, convert<float>(tile[at / Vectors][at % Vectors]));
                });
            });
    }

    static void score(const AttentionHead& head, const KeyBlock& rounded, const TileMatrices& tile) {
        const float* of_queries = tile.queries + half_room(head.depth) * kColumns;
        const float* of_keys = key_units(rounded);
        float* const scores = tile.scores;
        multiply({rounded.keys.data, rounded.keys.row_stride, 1}, rounded.count, ceil_div(head.depth, 2), tile.queries,
                 [=](i64 key, i64 column, Floats sums) INGOT_INLINE_LAMBDA {
                     store(AllLanes{}, scores + key * kColumns + column,
                           sums * of_keys[key] * load(AllLanes{}, of_queries + column));
                 });
    }

    static void add_values(const AttentionHead& head, const KeyBlock& rounded, const TileMatrices& tile,
                           const Floats* decay) {
        const float* of_values = value_units(rounded);
        const i64 keys = rounded.count;
        float* const weights = tile.scores;
        Floats largest[Vectors] = {};
        Floats totals[Vectors] = {};
        for (i64 key = 0; key < keys; ++key) {
            unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA {
                float* place = weights + key * kColumns + vector * kLanes;
                const Floats weight = load(AllLanes{}, place) * of_values[key];
                store(AllLanes{}, place, weight);
                largest[vector] = largest[vector] > weight ? largest[vector] : weight;
                totals[vector] += weight;
            });
        }
        Floats units[Vectors];
        for (int vector = 0; vector < Vectors; ++vector) {
            units[vector] =
                maximum(largest[vector] * (1 / kShortRowNorm), totals[vector] * (1 / kLargestWeightTotal)) + 0x1p-120F;
            float* const first = weights + vector * kLanes;
            pair_rows(first, kColumns, keys, 1.0F / units[vector],
                      [&](i64 key) { return load(AllLanes{}, first + key * kColumns); });
        }
        float* const sums = tile.sums;
        multiply({rounded.values.data, 1, rounded.values.row_stride}, head.width, ceil_div(keys, 2), weights,
                 [&](i64 row, i64 column, Floats added) INGOT_INLINE_LAMBDA {
                     float* place = sums + row * kColumns + column;
                     store(AllLanes{}, place,
                           load(AllLanes{}, place) * decay[column / kLanes] + added * units[column / kLanes]);
                 });
    }
};

/// Calls `body` with the `ShortProducts` for the tile and the processor.
template <class Body>
INGOT_INLINE void with_products(const AttentionHead& head, const TileMatrices& tile, Body body) {
    const auto of_width = [&]<int Vectors>(UnrolledStep<Vectors>) {
        (head.features & kDotProduct) != 0 ? body(ShortProducts<add_short_products<kHasShortDot>, Vectors>{})
                                           : body(ShortProducts<add_short_products<false>, Vectors>{});
    };
    tile.vectors == 1   ? of_width(UnrolledStep<1>{})
    : tile.vectors == 2 ? of_width(UnrolledStep<2>{})
                        : of_width(UnrolledStep<kWidestQueryTile>{});
}

void score(const AttentionHead& head, const KeyBlock& rounded, const TileMatrices& tile) {
    with_products(head, tile, [&](auto products) { products.score(head, rounded, tile); });
}

void add_values(const AttentionHead& head, const KeyBlock& rounded, const TileMatrices& tile, const Floats* decay) {
    with_products(head, tile, [&](auto products) { products.add_values(head, rounded, tile, decay); });
}

}  // namespace

const RoundedAttention kShortAttention{
    .round_queries = round_queries, .round_keys = round_keys, .score = score, .add_values = add_values};

}  // namespace ingot::INGOT_ISA
