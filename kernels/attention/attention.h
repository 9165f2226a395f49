// Attention, `softmax(adjust(Q K')) V`. attention.cpp has the code; only the scoring is compiled for each layer.
#pragma once

#include "contract/task.h"
#include "kernels/math/scalar.h"

namespace ingot::INGOT_ISA {

constexpr i64 kAttentionQueryBlock = 48;  // a unit of work
constexpr i64 kAttentionKeyBlock = 96;

/// The scratch rows for a matrix of `rows`, with room for a last tile or vector that runs past its end.
template <class N>
INGOT_INLINE N attention_rows_for(const N& rows) {
    return rows + 16;
}

/// Enough for a tile of queries, or for one query and its whole row of scores.
template <class N>
N attention_scratch_floats(const N& depth, const N& width, const N& keys) {
    return max((attention_rows_for(depth) + attention_rows_for(width) + kAttentionKeyBlock) * kAttentionQueryBlock,
               attention_rows_for(depth) + keys);
}

struct StridedMatrix {
    const float* data;
    i64 row_stride;
    i64 column_stride;

    INGOT_INLINE const float* at(i64 row, i64 column) const { return data + row * row_stride + column * column_stride; }

    template <class Lanes>
    INGOT_INLINE Floats part_of_row(Lanes lanes, i64 row, i64 column) const {
        return load(lanes, at(row, column), column_stride);
    }
};

/// One head of one item in the batch.
struct AttentionHead {
    StridedMatrix queries;  // [query_count][depth]
    StridedMatrix keys;     // [key_count][depth]
    StridedMatrix values;   // [key_count][width]
    float* output;          // [query_count][width]
    i64 output_stride;
    i64 query_count;
    i64 key_count;
    i64 depth;
    i64 width;
    float scale;
    bool hides_values;  // a weight of zero hides even a value that is infinite or NaN
};

/// Scores as `[keys][stride]`, with a column for each query. Rows hold whole vectors, unless the stride is 1.
struct ScoreBlock {
    float* scores;
    i64 stride;
    i64 first_query;
    i64 queries;
    i64 first_key;
    i64 keys;
};

struct Scoring {
    const void* adjust_closure;
    void (*adjust)(const void* closure, const ScoreBlock& block);
    const void* drops_closure;
    bool (*drops)(const void* closure, i64 query, float weight);
};

template <class Adjust>
void adjust_block(const void* closure, const ScoreBlock& given) {
    // Copies, which the stores cannot be suspected of changing.
    const Adjust adjust = *static_cast<const Adjust*>(closure);
    const ScoreBlock block = given;
    if (block.stride == 1) {
#pragma nounroll
        for (i64 key = 0; key < block.keys; ++key) {
            block.scores[key] =
                adjust(FirstLanes{1}, block.first_query, block.first_key + key, splat(block.scores[key]))[0];
        }
        return;
    }
    for_each_vector(0, block.queries, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
        for (i64 key = 0; key < block.keys; ++key) {
            float* place = block.scores + key * block.stride + column;
            store(AllLanes{}, place,
                  adjust(lanes, block.first_query + column, block.first_key + key, load(AllLanes{}, place)));
        }
    });
}

/// `adjust(lanes, query, key, products)` gives the scores of consecutive queries. `drops(query, weight)` says whether
/// all the query's weights become zero; if the one it is shown is NaN, so are the others. Both must outlive the result.
template <class Adjust, class Drops>
INGOT_INLINE Scoring scoring_of(const Adjust& adjust, const Drops& drops) {
    return {&adjust, adjust_block<Adjust>, &drops, [](const void* closure, i64 query, float weight) -> bool {
                return (*static_cast<const Drops*>(closure))(query, weight);
            }};
}

/// Computes one block of `kAttentionQueryBlock` queries.
void attend(const AttentionHead& head, const Scoring& scoring, i64 block, float* scratch);

}  // namespace ingot::INGOT_ISA
