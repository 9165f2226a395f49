// Attention, a block of keys at a time, so that the matrix of scores is never whole.
//
// The queries lie in the lanes of the vectors. Keys and values then enter the products one number at a time, from
// wherever they are and without packing, and a softmax over the keys never combines the lanes of a vector. The price is
// a transposition of the queries and of the result, both small. A query that would have a vector nearly to itself, as
// when a decoder makes one token, takes another path with the depth in the lanes.
#include "kernels/attention/attention.h"

#include "kernels/general/normalize.h"
#include "kernels/general/squares.h"
#include "kernels/matmul/tile.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr int kWeightBits = 40;
constexpr float kWeightUnit = 1.0F / static_cast<float>(i64{1} << kWeightBits);

/// `exp` in units of `kWeightUnit`, for an argument that is NaN or not positive. In that unit no weight that a float
/// can hold is a denormal, which would slow a product down on some processors.
INGOT_INLINE Floats attention_weight(Floats x) {
    constexpr float kLog2E = 1.44269504F;
    constexpr float kRounder = kExponentRounder + kWeightBits;
    const Floats shifted = x * kLog2E + kRounder;
    const Floats fraction = x * kLog2E - (shifted - kRounder);
    const Floats mantissa =
        polynomial(fraction, 1.0F, 0.693146978F, 0.24022242F, 0.0555073376F, 0.009671518F, 0.00132647425F);
    return select(x < -104.0F, Floats{}, mantissa * power_of_two_from(shifted));
}

/// Writes `count` scaled queries as the columns of `packed`, and zeros in the others.
void pack_queries(StridedMatrix queries, i64 count, i64 depth, float scale, float* packed, i64 columns) {
    for (i64 first = 0; first < columns; first += kLanes) {
        for (i64 step = 0; step < depth; step += kLanes) {
            Floats square[kLanes] = {};
            for (int row = 0; row < min(kLanes, count - first); ++row) {
                square[row] = queries.part_of_row(lanes_up_to(depth - step), first + row, step) * scale;
            }
            transpose_square(square);
#pragma GCC unroll 16
            for (int row = 0; row < kLanes; ++row) {
                store(AllLanes{}, packed + (step + row) * columns + first, square[row]);
            }
        }
    }
}

/// Writes the first `count` columns of `sums`, each divided by its entry in `totals`, as rows of `output`. The total
/// of a row that is not finite becomes NaN.
void unpack_results(const float* sums, float* totals, i64 columns, i64 count, i64 width, float* output, i64 stride) {
    for (i64 first = 0; first < count; first += kLanes) {
        const Floats factor = 1.0F / load(AllLanes{}, totals + first);
        Floats zeros = {};
        for (i64 step = 0; step < width; step += kLanes) {
            Floats square[kLanes];
#pragma GCC unroll 16
            for (int row = 0; row < kLanes; ++row) {
                square[row] = load(AllLanes{}, sums + (step + row) * columns + first) * factor;
                zeros += square[row] * 0.0F;
            }
            transpose_square(square);
            for (int row = 0; row < min(kLanes, count - first); ++row) {
                store(lanes_up_to(width - step), output + (first + row) * stride + step, square[row]);
            }
        }
        store(AllLanes{}, totals + first, load(AllLanes{}, totals + first) + zeros);
    }
}

/// Whether zero times each element of `count` rows is zero.
bool are_finite(StridedMatrix matrix, i64 first, i64 count, i64 width) {
    Floats zeros = {};
    for (i64 row = first; row < first + count; ++row) {
        for_each_vector(0, width, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
            zeros += matrix.part_of_row(lanes, row, column) * 0.0F;
        });
    }
    return sum_of_lanes(zeros) == 0;
}

/// A few panels of queries on their way through all the keys. Every matrix in the scratch has a column for each query.
template <int Panels>
class QueryTile {
public:
    static constexpr int kColumns = Panels * kPanelWidth;

    INGOT_INLINE QueryTile(const AttentionHead& head, float* scratch)
        : head_(head),
          queries_(scratch),
          sums_(queries_ + attention_rows_for(head.depth) * kColumns),
          scores_(sums_ + attention_rows_for(head.width) * kColumns) {}

    /// Returns one bit for each query whose result is not finite. The rows of those are left to the caller.
    INGOT_INLINE u64 attend(i64 first, i64 count, const Scoring& scoring) {
        const StridedMatrix& queries = head_.queries;
        pack_queries({queries.at(first, 0), queries.row_stride, queries.column_stride}, count, head_.depth, head_.scale,
                     queries_, kColumns);
        __builtin_memset(sums_, 0, attention_rows_for(head_.width) * kColumns * sizeof(float));
        for_each_vector_of_queries([&](int vector) { largest_[vector] = splat(-kInfinity<float>); });
        for (i64 key = 0; key < head_.key_count; key += kAttentionKeyBlock) {
            const i64 keys = min(kAttentionKeyBlock, head_.key_count - key);
            score(key, keys);
            scoring.adjust(scoring.adjust_closure, {scores_, kColumns, first, count, key, keys});
            // A block that is masked as a whole, like half of those in causal attention, adds nothing.
            if (weigh(keys) || (!head_.hides_values && !are_finite(head_.values, key, keys, head_.width))) {
                add_values(key, keys);
            }
        }
        float totals[kColumns];
        __builtin_memcpy(totals, totals_, sizeof(totals));
        unpack_results(sums_, totals, kColumns, count, head_.width, head_.output + first * head_.output_stride,
                       head_.output_stride);
        u64 undefined = 0;
        for (int query = 0; query < count; ++query) {
            undefined |= static_cast<u64>(!(totals[query] > 0)) << query;
        }
        return undefined;
    }

private:
    static constexpr int kRows = tile_rows(Panels);
    static constexpr int kVectors = kColumns / kLanes;
    static_assert(kAttentionKeyBlock % kRows == 0);

    template <class Body>
    INGOT_INLINE static void for_each_vector_of_queries(Body body) {
#pragma GCC unroll 16
        for (int vector = 0; vector < kVectors; ++vector) {
            body(vector);
        }
    }

    /// Rows `first...` of `left` times `right`. Past the last of `count` rows, that one is repeated.
    INGOT_INLINE static Tile<kRows, Panels> multiply(StridedMatrix left, i64 first, i64 count, i64 depth,
                                                     const float* right) {
        const float* rows[kRows] = {left.at(first, 0)};
#pragma GCC unroll 8
        for (int row = 1; row < kRows; ++row) {
            rows[row] = rows[row - 1] + (first + row < count ? left.row_stride : 0);
        }
        Tile<kRows, Panels> tile;
        const float* const end = right + depth * kColumns;
#pragma nounroll
        for (i64 offset = 0; right != end; offset += left.column_stride, right += kColumns) {
            tile.add(rows, offset, right, kPanelWidth);
        }
        return tile;
    }

    INGOT_INLINE static void save(Tile<kRows, Panels>& tile, float* target) {
        tile.for_each([&](i64 row, i64 column, Floats& sum)
                          INGOT_INLINE_LAMBDA { store(AllLanes{}, target + row * kColumns + column, sum); });
    }

    INGOT_INLINE void score(i64 first_key, i64 keys) {
        for (i64 key = 0; key < keys; key += kRows) {
            auto tile = multiply(head_.keys, first_key + key, head_.key_count, head_.depth, queries_);
            save(tile, scores_ + key * kColumns);
        }
    }

    /// Turns the block's scores into weights, relative to the largest score so far. False if all are zero.
    INGOT_INLINE bool weigh(i64 keys) {
        Floats origin[kVectors];
        for_each_vector_of_queries([&](int vector) { origin[vector] = largest_[vector]; });
        for (i64 key = 0; key < keys; ++key) {
            for_each_vector_of_queries([&](int vector) INGOT_INLINE_LAMBDA {
                origin[vector] = larger(origin[vector], load(AllLanes{}, scores_ + key * kColumns + vector * kLanes));
            });
        }
        Floats totals[kVectors] = {};
        for_each_vector_of_queries([&](int vector) INGOT_INLINE_LAMBDA {
            // A query whose keys have all been masked may yet meet one that is not.
            const Floats largest = origin[vector];
            origin[vector] = select(largest == -kInfinity<float>, Floats{}, largest);
            decay_[vector] = attention_weight(largest_[vector] - origin[vector]) * kWeightUnit;
            largest_[vector] = largest;
        });
        for (i64 key = 0; key < keys; ++key) {
            for_each_vector_of_queries([&](int vector) INGOT_INLINE_LAMBDA {
                float* place = scores_ + key * kColumns + vector * kLanes;
                const Floats weight = attention_weight(load(AllLanes{}, place) - origin[vector]);
                store(AllLanes{}, place, weight);
                totals[vector] += weight;
            });
        }
        Floats all = {};
        for_each_vector_of_queries([&](int vector) {
            totals_[vector] = totals_[vector] * decay_[vector] + totals[vector];
            all += totals[vector];
        });
        return sum_of_lanes(all) != 0;
    }

    INGOT_INLINE void add_values(i64 first_key, i64 keys) {
        const StridedMatrix turned{head_.values.at(first_key, 0), head_.values.column_stride, head_.values.row_stride};
        for (i64 first = 0; first < head_.width; first += kRows) {
            float* target = sums_ + first * kColumns;
            auto tile = multiply(turned, first, head_.width, keys, scores_);
            tile.for_each([&](i64 row, i64 column, Floats& sum) INGOT_INLINE_LAMBDA {
                sum = load(AllLanes{}, target + row * kColumns + column) * decay_[column / kLanes] + sum;
            });
            save(tile, target);
        }
    }

    const AttentionHead head_;
    float* queries_;  // [depth], scaled
    float* sums_;     // [width], of the values times their weights
    float* scores_;   // [kAttentionKeyBlock]
    Floats largest_[kVectors];
    Floats totals_[kVectors] = {};  // of the weights
    Floats decay_[kVectors];        // what the latest block's rise in `largest_` does to the earlier weights
};

/// Adds `keys` rows of the values, each times its weight, to `output`.
INGOT_INLINE void add_weighted_values(const AttentionHead& head, const float* weights, i64 first_key, i64 keys,
                                      float* output) {
    for_each_vector(0, head.width, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
        Floats sum = {};
        for (i64 key = first_key; key < first_key + keys; ++key) {
            if (!head.hides_values || weights[key] != 0) {
                sum = head.values.part_of_row(lanes, key, column) * weights[key] + sum;
            }
        }
        store(lanes, output + column, load(lanes, output + column) + sum);
    });
}

/// One query by itself. Its row of scores is whole here, so every special case is what a plain softmax makes of it.
void attend_alone(const AttentionHead head, const Scoring& scoring, i64 query, float* scratch) {
    float* scaled = scratch;
    float* scores = scaled + attention_rows_for(head.depth);
    for_each_vector(0, head.depth, [&](auto lanes, i64 step) INGOT_INLINE_LAMBDA {
        store(lanes, scaled + step, head.queries.part_of_row(lanes, query, step) * head.scale);
    });
    for (i64 key = 0; key < head.key_count; ++key) {
        Floats sum = {};
        for_each_vector(0, head.depth, [&](auto lanes, i64 step) INGOT_INLINE_LAMBDA {
            sum = load(lanes, scaled + step) * head.keys.part_of_row(lanes, key, step) + sum;
        });
        scores[key] = sum_of_lanes(sum);
    }
    scoring.adjust(scoring.adjust_closure, {scores, 1, query, 1, 0, head.key_count});
    softmax_row(scores, scores, head.key_count, 0, [](auto, i64, i64, Floats weight) { return weight; });
    if (head.key_count > 0 && scoring.drops(scoring.drops_closure, query, scores[0])) {
        __builtin_memset(scores, 0, head.key_count * sizeof(float));
    }
    // Short chains of additions, which the processor can overlap.
    constexpr i64 kChain = 16;
    float* output = head.output + query * head.output_stride;
    __builtin_memset(output, 0, head.width * sizeof(float));
    for (i64 key = 0; key < head.key_count; key += kChain) {
        add_weighted_values(head, scores, key, min(kChain, head.key_count - key), output);
    }
}

/// Covers `count` queries with the widest tiles that they fill. Returns what `QueryTile::attend` does.
template <int Panels>
u64 attend_in_tiles(const AttentionHead& head, const Scoring& scoring, i64 first, i64 count, float* scratch) {
    constexpr int kColumns = QueryTile<Panels>::kColumns;
    if constexpr (Panels > 1) {
        if (count <= kColumns - kPanelWidth) {
            return attend_in_tiles<Panels - 1>(head, scoring, first, count, scratch);
        }
    }
    u64 undefined = 0;
    for (i64 done = 0; done < count; done += kColumns) {
        undefined |= QueryTile<Panels>(head, scratch).attend(first + done, min(kColumns, count - done), scoring)
                     << done;
    }
    return undefined;
}

}  // namespace

void attend(const AttentionHead& head, const Scoring& scoring, i64 block, float* scratch) {
    constexpr int kPanels = kTilePanels > 1 ? kAttentionQueryBlock / kPanelWidth : 1;
    constexpr i64 kMostAlone = 3;  // one query alone costs about as much as four or five in a tile
    const i64 first = block * kAttentionQueryBlock;
    const i64 count = min(kAttentionQueryBlock, head.query_count - first);
    const i64 tiled = count % kPanelWidth <= kMostAlone ? count - count % kPanelWidth : count;
    const u64 undefined = attend_in_tiles<kPanels>(head, scoring, first, tiled, scratch);
    for (i64 query = 0; query < count; ++query) {
        if (query >= tiled || (undefined >> query & 1U) != 0 ||
            scoring.drops(scoring.drops_closure, first + query, 0)) {
            attend_alone(head, scoring, first + query, scratch);
        }
    }
}

}  // namespace ingot::INGOT_ISA
