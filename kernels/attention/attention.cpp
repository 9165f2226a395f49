// Attention, a block of keys at a time, so that the matrix of scores is never whole.
//
// The queries lie in the lanes of the vectors. Keys and values then enter the products one number at a time, and a
// softmax over the keys never combines the lanes of a vector. The price is a transposition of the queries and of the
// result, both small. All the tiles of a group of queries meet a block of keys while it is in the cache. A query that
// would have a vector nearly to itself, as when a decoder makes one token, takes the path of lone_query.h.
#include "kernels/attention/attention.h"

#include "kernels/attention/lone_query.h"
#include "kernels/attention/rounded.h"
#include "kernels/attention/weights.h"
#include "kernels/general/squares.h"

namespace ingot::INGOT_ISA {
namespace {

/// Writes `count` scaled queries as the columns of `packed`, and the last one again in the others.
[[gnu::noinline]] void pack_queries(StridedMatrix queries, i64 count, i64 depth, float scale, float* packed,
                                    i64 columns) {
    if (queries.column_stride != 1) {
        for (i64 step = 0; step < depth; ++step) {
            for (i64 query = 0; query < columns; ++query) {
                packed[step * columns + query] = *queries.at(min(query, count - 1), step) * scale;
            }
        }
        return;
    }
    for (i64 first = 0; first < columns; first += kLanes) {
        for_each_vector(0, depth, [&](auto lanes, i64 step) INGOT_INLINE_LAMBDA {
            Floats square[kLanes];
            unrolled<kLanes>([&](int row) INGOT_INLINE_LAMBDA {
                square[row] = load(lanes, queries.at(min(first + row, count - 1), 0) + step) * scale;
            });
            transpose_square(square);
#pragma GCC unroll 16
            for (int row = 0; row < kLanes; ++row) {
                store(AllLanes{}, packed + (step + row) * columns + first, square[row]);
            }
        });
    }
}

/// Writes the first `count` columns of `sums`, each divided by its entry in `totals`, as rows of `output`. The total
/// of a row that is not finite becomes NaN.
[[gnu::noinline]] void unpack_results(const float* sums, float* totals, i64 columns, i64 count, i64 width,
                                      float* output, i64 stride) {
    for (i64 first = 0; first < count; first += kLanes) {
        const Floats factor = 1.0F / load(AllLanes{}, totals + first);
        Floats zeros[4] = {};
        for_each_vector(0, width, [&](auto lanes, i64 step) INGOT_INLINE_LAMBDA {
            Floats square[kLanes];
            unrolled<kLanes>([&](int row) INGOT_INLINE_LAMBDA {
                square[row] = load(AllLanes{}, sums + (step + row) * columns + first) * factor;
                zeros[row % 4] += square[row] * 0.0F;
            });
            transpose_square(square);
            unrolled<kLanes>([&](int row) INGOT_INLINE_LAMBDA {
                if (first + row < count) {
                    store(lanes, output + (first + row) * stride + step, square[row]);
                }
            });
        });
        store(AllLanes{}, totals + first, load(AllLanes{}, totals + first) + zeros[0] + zeros[1] + zeros[2] + zeros[3]);
    }
}

template <class T>
StridedMatrix copied(Strided<T> matrix, i64 count, i64 width, float* target) {
    const i64 stride = attention_room_for(width);
    for (i64 row = 0; row < count; ++row) {
        for_each_vector(0, width, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
            store(AllLanes{}, target + row * stride + column, matrix.part_of_row(lanes, row, column));
        });
    }
    return {target, stride, 1};
}

/// Where they lie, the rows of one head are often so far apart that they share a few sets of the cache, and no two a
/// page.
StridedMatrix side_by_side(StridedMatrix matrix, i64 count, i64 width, float* target) {
    const bool stays = matrix.column_stride != 1 || matrix.row_stride <= attention_room_for(width);
    return stays ? matrix : copied(matrix, count, width, target);
}

/// Asks for rows `[first, last)` from memory, ahead of their use.
template <class T>
INGOT_INLINE void prefetch_rows(Strided<T> matrix, i64 first, i64 last, i64 width) {
    // The processor foresees rows that lie side by side.
    for (i64 row = first; matrix.column_stride == 1 && matrix.row_stride > width && row < last; ++row) {
        for (i64 column = 0; column < width; column += kCacheLine / sizeof(T)) {
            __builtin_prefetch(matrix.at(row, column), 0, 2);
        }
    }
}

/// A few vectors of queries on their way through the keys. Its matrices lie in the scratch, with a column for each
/// query.
template <int Vectors>
class QueryTile {
public:
    static constexpr int kColumns = Vectors * kLanes;

    static i64 floats_for_each_query(const AttentionHead& head) {
        return attention_room_for(head.depth) + attention_room_for(head.width) + 2;
    }

    INGOT_INLINE QueryTile(const AttentionHead& head, i64 first, i64 count, float* memory)
        : head_(head),
          first_(first),
          count_(count),
          largest_(memory),
          totals_(largest_ + kColumns),
          queries_(totals_ + kColumns),
          sums_(queries_ + attention_room_for(head.depth) * kColumns) {}

    void start() const {
        pack_queries(head_.queries.from_row(first_), count_, head_.depth, head_.scale, queries_, kColumns);
        if (head_.rounded != nullptr) {
            head_.rounded->round_queries(head_, matrices(nullptr));
        }
        __builtin_memset(sums_, 0, attention_room_for(head_.width) * kColumns * sizeof(float));
        unrolled<Vectors>([&](int vector) {
            store(AllLanes{}, largest_ + vector * kLanes, splat(-kInfinity<float>));
            store(AllLanes{}, totals_ + vector * kLanes, Floats{});
        });
    }

    ScorePatch patch(i64 first_key, i64 keys) const { return {first_, count_, first_key, keys}; }

    /// A score that each query has reached.
    float reached() const {
        return reduce_in_lanes(
            count_, kInfinity<float>, [](auto a, auto b) { return select(b < a, b, a); },
            [&](auto, i64 query) { return load(AllLanes{}, largest_ + query); });
    }

    /// `scores` has a row for each key. `own` is the block as the products take it.
    void attend(const KeyBlock& block, const KeyBlock& own, const Scoring& scoring, float* scores) const {
        Floats largest[Vectors];
        unrolled<Vectors>([&](int vector) { largest[vector] = load(AllLanes{}, largest_ + vector * kLanes); });
        if (head_.rounded != nullptr) {
            head_.rounded->score(head_, own, matrices(scores));
        } else {
            multiply(own.keys, own.count, head_.depth, queries_, [&](i64 key, auto& tile) INGOT_INLINE_LAMBDA {
                store_tile(tile, scores + key * kColumns, kColumns);
            });
        }
        if (scoring.adjust) {
            scoring.adjust({patch(block.first, block.count), scores, kColumns});
        }
        find_largest(scores, block.count, largest);
        Floats decay[Vectors];
        // A block whose weights are all zero adds nothing, even if no bound has shown that.
        if (weigh(scores, block.count, largest, decay) ||
            (!head_.hides && !(largest_magnitude(block.values, 0, block.count, head_.width) < kInfinity<float>))) {
            head_.rounded != nullptr ? head_.rounded->add_values(head_, own, matrices(scores), decay)
                                     : add_values(own, scores, decay);
        }
    }

    /// Says for each query whether its result is finite. The rows of the others are left to the caller.
    void finish(bool* is_done) const {
        unpack_results(sums_, totals_, kColumns, count_, head_.width, head_.output + first_ * head_.output_stride,
                       head_.output_stride);
        for (i64 query = 0; query < count_; ++query) {
            is_done[query] = totals_[query] > 0;
        }
    }

private:
    static constexpr int kRows = rows_beside(Vectors);
    static constexpr int kKeysAtOnce = max(1, 4 / Vectors);  // in the search for the largest score
    static_assert(kAttentionKeyBlock % kRows == 0 && kAttentionKeyBlock % kKeysAtOnce == 0);

    TileMatrices matrices(float* scores) const {
        return {.vectors = Vectors, .queries = queries_, .scores = scores, .sums = sums_};
    }

    /// Calls `use(first, tile)` with rows of `left` times `right`, until all `count` are done.
    template <class Use>
    INGOT_INLINE static void multiply(StridedMatrix left, i64 count, i64 depth, const float* right, Use use) {
        for_each_row_tile<kRows>(0, count, [&]<int Rows>(UnrolledStep<Rows>, i64 first) INGOT_INLINE_LAMBDA {
            const float* rows[Rows];
            unrolled<Rows>([&](int row) INGOT_INLINE_LAMBDA { rows[row] = left.at(first + row, 0); });
            Floats tile[Rows][Vectors] = {};
            const float* panel = right;
            const float* const end = right + depth * kColumns;
#pragma nounroll
            for (i64 offset = 0; panel != end; offset += left.column_stride, panel += kColumns) {
                Floats line[Vectors];
                unrolled<Vectors>(
                    [&](int vector) INGOT_INLINE_LAMBDA { line[vector] = load(AllLanes{}, panel + vector * kLanes); });
                for_each_sum(tile, [&](i64 row, i64 column, Floats& sum) INGOT_INLINE_LAMBDA {
                    sum = multiply_add(splat(rows[row][offset]), line[column / kLanes], sum);
                });
            }
            use(first, tile);
        });
    }

    /// Fills the last few rows up with scores of no weight.
    INGOT_INLINE static void find_largest(float* scores, i64 keys, Floats (&largest)[Vectors]) {
        for (i64 key = keys; key % kKeysAtOnce != 0; ++key) {
            unrolled<Vectors>([&](int vector) {
                store(AllLanes{}, scores + key * kColumns + vector * kLanes, splat(-kInfinity<float>));
            });
        }
        Floats found[kKeysAtOnce * Vectors];
        unrolled<kKeysAtOnce * Vectors>([&](int at) { found[at] = largest[at % Vectors]; });
        for (const float* row = scores; row < scores + keys * kColumns; row += kKeysAtOnce * kColumns) {
            unrolled<kKeysAtOnce * Vectors>([&](int at) INGOT_INLINE_LAMBDA {
                found[at] = larger(found[at], load(AllLanes{}, row + at * kLanes));
            });
        }
        unrolled<kKeysAtOnce * Vectors>(
            [&](int at) { largest[at % Vectors] = larger(largest[at % Vectors], found[at]); });
    }

    /// Turns scores into weights, relative to the largest score so far. False if all are zero. `decay` is what the rise
    /// in that score does to the earlier weights.
    INGOT_INLINE bool weigh(float* scores, i64 keys, const Floats (&largest)[Vectors], Floats (&decay)[Vectors]) const {
        Floats origin[Vectors];
        unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA {
            // A query whose keys have all been masked may yet meet one that is not.
            origin[vector] = select(largest[vector] == -kInfinity<float>, Floats{}, largest[vector]);
            decay[vector] =
                attention_weight(load(AllLanes{}, largest_ + vector * kLanes) - origin[vector]) * kWeightUnit;
            store(AllLanes{}, largest_ + vector * kLanes, largest[vector]);
        });
        Floats totals[Vectors] = {};
        for (float* row = scores; row < scores + keys * kColumns; row += kColumns) {
            unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA {
                const Floats weight = attention_weight(load(AllLanes{}, row + vector * kLanes) - origin[vector]);
                store(AllLanes{}, row + vector * kLanes, weight);
                totals[vector] += weight;
            });
        }
        Floats all = {};
        unrolled<Vectors>([&](int vector) INGOT_INLINE_LAMBDA {
            float* total = totals_ + vector * kLanes;
            store(AllLanes{}, total, load(AllLanes{}, total) * decay[vector] + totals[vector]);
            all += totals[vector];
        });
        return sum_of_lanes(all) != 0;
    }

    INGOT_INLINE void add_values(const KeyBlock& block, const float* weights, const Floats (&decay)[Vectors]) const {
        float* const sums = sums_;
        multiply(block.values.transposed(), head_.width, block.count, weights,
                 [&](i64 first, auto& tile) INGOT_INLINE_LAMBDA {
                     for_each_sum(tile, [&](i64 row, i64 column, Floats& sum) INGOT_INLINE_LAMBDA {
                         float* place = sums + (first + row) * kColumns + column;
                         store(AllLanes{}, place, load(AllLanes{}, place) * decay[column / kLanes] + sum);
                     });
                 });
    }

    const AttentionHead& head_;
    i64 first_;
    i64 count_;
    float* largest_;
    float* totals_;   // of the weights
    float* queries_;  // [depth], scaled
    float* sums_;     // [width], of the values times their weights
};

/// The queries of a group that go through the keys in tiles.
class TiledQueries {
public:
    TiledQueries(const AttentionHead& head, i64 first, i64 count, float* scratch)
        : head_(head),
          first_(first),
          count_(count),
          scores_(scratch),
          keys_(scores_ + kAttentionQueryBlock * kAttentionKeyBlock),
          values_(keys_ + attention_room_for(head.depth) * kAttentionKeyBlock),
          tiles_(values_ + attention_room_for(head.width) * kAttentionKeyBlock) {}

    /// `is_done` is as for `QueryTile::finish`.
    void attend(const Scoring& scoring, Skipping& skipping, bool* is_done) const {
        for_each_tile([](const auto& tile, i64) { tile.start(); });
        const i64 blocks = ceil_div(head_.key_count, kAttentionKeyBlock);
        const i64 start = scoring.masks_each_query ? nearest_block(scoring.group()) : 0;
        bool was_needed = false;
        float reached = -kInfinity<float>;
        for (i64 step = start; step < start + blocks; ++step) {
            const i64 key = (step < blocks ? step : step - blocks) * kAttentionKeyBlock;
            const i64 keys = min(kAttentionKeyBlock, head_.key_count - key);
            // Where the tiles ask for themselves, asking for all pays only in a run of blocks that none needs.
            const bool asks_for_all = scoring.bound && !(scoring.masks_each_query && (was_needed || step == start));
            if (asks_for_all && skipping.is_weightless({first_, count_, key, keys}, reached)) {
                continue;
            }
            was_needed = attend_to(key, keys, scoring, skipping);
            if (was_needed && scoring.bound) {
                reached = kInfinity<float>;
                for_each_tile([&](const auto& tile, i64) { reached = minimum(reached, tile.reached()); });
            }
        }
        for_each_tile([&](const auto& tile, i64 offset) { tile.finish(is_done + offset); });
    }

private:
    /// Covers the queries from `offset` with the widest tiles that they fill.
    template <int Vectors = kWidestQueryTile, class Body>
    INGOT_INLINE void for_each_tile(Body body, i64 offset = 0) const {
        using Own = QueryTile<Vectors>;
        constexpr int kNarrower = min(Vectors - 1, 2);
        for (; count_ - offset > kNarrower * kLanes; offset += Own::kColumns) {
            body(Own(head_, first_ + offset, min(Own::kColumns, count_ - offset),
                     tiles_ + offset * Own::floats_for_each_query(head_)),
                 offset);
        }
        if constexpr (kNarrower > 0) {
            for_each_tile<kNarrower>(body, offset);
        }
    }

    /// Masks favour the keys near a query, and a finite one rules out the others only once those have been seen. The
    /// order of the blocks must not depend on which queries of a group come together.
    i64 nearest_block(i64 group) const {
        const i64 query = first_ - first_ % group;
        return max(query + head_.key_count - head_.query_count, 0) / kAttentionKeyBlock;
    }

    KeyBlock as_floats(i64 key, i64 keys) const {
        if (!head_.in_halves) {
            return {key, keys, head_.keys.as<float>().from_row(key), head_.values.as<float>().from_row(key)};
        }
        return {key, keys, copied(head_.keys.as<u16>().from_row(key), keys, head_.depth, keys_),
                copied(head_.values.as<u16>().from_row(key), keys, head_.width, values_)};
    }

    /// Returns whether a tile needed these keys.
    bool attend_to(i64 key, i64 keys, const Scoring& scoring, Skipping& skipping) const {
        KeyBlock block{};
        KeyBlock own{};
        bool is_needed = false;
        for_each_tile([&](const auto& tile, i64 offset) {
            if (scoring.masks_each_query && skipping.is_weightless(tile.patch(key, keys), tile.reached())) {
                return;
            }
            if (!is_needed) {
                own = block = as_floats(key, keys);
            }
            if (!is_needed && head_.rounded != nullptr) {
                own = head_.rounded->round_keys(head_, block, keys_, values_);
            } else if (!is_needed && count_ - offset > kAttentionQueryBlock) {
                own.keys = side_by_side(block.keys, keys, head_.depth, keys_);
                own.values = side_by_side(block.values, keys, head_.width, values_);
            }
            is_needed = true;
            // Each tile asks for its share of the next block.
            const i64 ahead = key + keys + natural_div(offset * kAttentionKeyBlock, count_);
            const i64 last = min(ahead + ceil_div(tile.kColumns * kAttentionKeyBlock, count_), head_.key_count);
            head_.with_operands([&](auto all_keys, auto values) {
                prefetch_rows(all_keys, ahead, last, head_.depth);
                prefetch_rows(values, ahead, last, head_.width);
            });
            tile.attend(block, own, scoring, scores_);
        });
        return is_needed;
    }

    const AttentionHead& head_;
    i64 first_;
    i64 count_;
    float* scores_;
    float* keys_;
    float* values_;
    float* tiles_;
};

}  // namespace

i64 attend(const AttentionHead& head, const Scoring& scoring, i64 block, i64 blocks, float* scratch, bool same_head) {
    constexpr i64 kMostAlone = kLanes / 4;  // one query alone costs about as much as four in a tile
    const i64 first = block * kAttentionQueryBlock;
    const i64 count =
        min(min(blocks * kAttentionQueryBlock, head.query_count - first), scoring.group() - first % scoring.group());
    auto& survey = *reinterpret_cast<HeadSurvey*>(scratch);
    survey = same_head ? survey : HeadSurvey{};
    scratch += kHeadSurveyFloats;
    Skipping skipping(head, scoring, survey, first, count);
    bool is_done[kAttentionQueryGroup];
    const i64 tiled = count % kLanes <= kMostAlone ? count - count % kLanes : count;
    if (tiled > 0) {
        const bool holds_unit = head.rounded != nullptr && head.rounded->start != nullptr;
        if (holds_unit) {
            head.rounded->start();
        }
        TiledQueries(head, first, tiled, scratch).attend(scoring, skipping, is_done);
        if (holds_unit) {
            head.rounded->stop();
        }
    }
    for (i64 query = 0; query < count; ++query) {
        if (query >= tiled || !is_done[query] || (scoring.drops && scoring.drops(first + query, 0))) {
            attend_alone(head, scoring, skipping, first + query, scratch);
        }
    }
    return ceil_div(count, kAttentionQueryBlock);
}

}  // namespace ingot::INGOT_ISA
