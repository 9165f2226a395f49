// Attention for one query, with the depth in the lanes. Its row of scores is whole here, so every special case is what
// a plain softmax makes of it.
#pragma once

#include "kernels/attention/skipping.h"
#include "kernels/general/normalize.h"

namespace ingot::INGOT_ISA {

/// The query's row, less the blocks of keys at either end that its mask hides.
inline ScorePatch visible_part(const AttentionHead& head, const Skipping& skipping, i64 query) {
    i64 first = 0;
    i64 last = head.key_count;
    const auto step = [&] { return min(kAttentionKeyBlock, last - first); };
    while (first < last && skipping.is_hidden({query, 1, first, step()})) {
        first += step();
    }
    while (first < last && skipping.is_hidden({query, 1, last - step(), step()})) {
        last -= step();
    }
    return {query, 1, first, last - first};
}

/// Whether the mask alone leaves the query no key. Overwrites the scores.
inline bool is_blind(const Scoring& scoring, const ScoreBlock& row) {
    __builtin_memset(row.scores, 0, row.keys * sizeof(float));
    scoring.adjust(row);
    i64 key = 0;
    while (key < row.keys && row.scores[key] == -kInfinity<float>) {
        ++key;
    }
    return key == row.keys;
}

inline void scale_row(float* row, i64 count, float factor) {
    for_each_vector(0, count, [&](auto lanes, i64 at) { store(lanes, row + at, load(lanes, row + at) * factor); });
}

/// The softmax, in units of `kWeightUnit`.
inline void weigh_row(float* scores, i64 keys) {
    const float largest = row_maximum(scores, keys);
    const float total = row_sum(keys, [&](auto lanes, i64 key) INGOT_INLINE_LAMBDA {
        Floats weights[] = {load(lanes, scores + key) - largest};
        turn_into_weights(weights);
        store(lanes, scores + key, weights[0]);
        return weights[0];
    });
    scale_row(scores, keys, 1 / (total * kWeightUnit));
}

/// Stores the sum of the row's values, each times its weight.
inline void sum_values(const AttentionHead head, const ScoreBlock& row, float* output) {
    constexpr i64 kChain = 16;  // short chains of additions, which the processor can overlap
    const float* weights = row.scores;
    __builtin_memset(output, 0, head.width * sizeof(float));
    for (i64 first = 0; first < row.keys; first += kChain) {
        for_each_vector(0, head.width, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {
            Floats sum = {};
            for (i64 key = first; key < min(first + kChain, row.keys); ++key) {
                if (!head.hides || weights[key] != 0) {
                    sum = head.values.part_of_row(lanes, row.first_key + key, column) * weights[key] + sum;
                }
            }
            store(lanes, output + column, load(lanes, output + column) + sum);
        });
    }
}

inline void attend_alone(const AttentionHead head, const Scoring& scoring, const Skipping& skipping, i64 query,
                         float* scratch) {
    float* output = head.output + query * head.output_stride;
    __builtin_memset(output, 0, head.width * sizeof(float));
    float* scaled = scratch;
    float* scores = scaled + attention_room_for(head.depth);
    const ScoreBlock row{visible_part(head, skipping, query), scores, 1};
    if (row.keys == 0) {
        return;
    }
    for_each_vector(0, head.depth, [&](auto lanes, i64 step) INGOT_INLINE_LAMBDA {
        store(lanes, scaled + step, head.queries.part_of_row(lanes, query, step) * head.scale);
    });
    for (i64 key = 0; key < row.keys; ++key) {
        Floats sum = {};
        for_each_vector(0, head.depth, [&](auto lanes, i64 step) INGOT_INLINE_LAMBDA {
            sum = load(lanes, scaled + step) * head.keys.part_of_row(lanes, row.first_key + key, step) + sum;
        });
        scores[key] = sum_of_lanes(sum);
    }
    if (scoring.adjust) {
        scoring.adjust(row);
    }
    weigh_row(scores, row.keys);
    if (scoring.drops && scoring.drops(query, scores[0])) {
        __builtin_memset(scores, 0, row.keys * sizeof(float));
    } else if (head.hides && scoring.adjust && is_nan(scores[0])) {
        const float result = is_blind(scoring, row) ? 0 : kNaN<float>;
        for_each_vector(0, head.width, [&](auto lanes, i64 column) { store(lanes, output + column, splat(result)); });
        return;
    }
    sum_values(head, row, output);
    if (largest_magnitude({output, 0, 1}, 0, 1, head.width) < kInfinity<float>) {
        scale_row(output, head.width, kWeightUnit);
    } else {
        // Perhaps only the unit made it overflow.
        scale_row(scores, row.keys, kWeightUnit);
        sum_values(head, row, output);
    }
}

}  // namespace ingot::INGOT_ISA
