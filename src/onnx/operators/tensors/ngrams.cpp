// Counting n-grams of integer tokens. Each n-gram of the pool is compared with each place in the sequence.
#include <algorithm>

#include "onnx/common/axes.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

/// How often each row of `grams` occurs in each row of `tokens`, with up to `skips` tokens between its own.
Value* count_occurrences(Builder& builder, Value* tokens, Value* grams, i64 skips) {
    const i64 width = grams->dim(1).value();
    const Shape places{width == 1 ? 1 : min(tokens->dim(1), skips) + 1, tokens->dim(1)};
    return builder.reduce(
        Reduction::kSum, {tokens->dim(0), grams->dim(0)}, places, [&](const Shape& at, const Shape& place) {
            const auto position = [&](i64 step) { return place[1] + (place[0] + 1) * step; };
            Expr same = holds(1);
            for (i64 step = 0; step < width; ++step) {
                same = same & equal(cast(DType::kI64, load(tokens, Shape{at[0], position(step)})),
                                    load(grams, Shape{at[1], step}));
            }
            return cast(DType::kI32, guard(holds(less(position(width - 1), tokens->dim(1))), same, holds(0)));
        });
}

/// The counts of all n-grams of the pool in its order, which has those of one token first, then those of two...
Value* count_pool(NodeImport& node, Value* tokens) {
    Builder& builder = node.builder();
    const std::vector<i64> pool = node.integers("pool_int64s");
    std::vector<i64> starts = node.integers("ngram_counts");
    starts.push_back(length(pool));
    const i64 skips = node.integer("max_skip_count");
    if (starts.size() < 2 || starts.front() < 0 || !std::ranges::is_sorted(starts) || skips < 0) {
        fail("'ngram_counts' must list rising positions in the pool, and 'max_skip_count' must not be negative");
    }
    const i64 shortest = node.integer("min_gram_length");
    const i64 longest = node.integer("max_gram_length");
    Values counts;
    for (i64 width = 1; width < length(starts); ++width) {
        const std::vector<i64> items(pool.begin() + starts[width - 1], pool.begin() + starts[width]);
        const i64 number = length(items) / width;
        if (number * width != length(items)) {
            fail("the pool has {} tokens for its n-grams of {}, which is not a multiple", items.size(), width);
        }
        const bool counted = number > 0 && width >= shortest && width <= longest;
        counts.push_back(
            counted ? count_occurrences(builder, tokens, builder.constant(Tensor::of({number, width}, items)), skips)
                    : builder.map({tokens->dim(0), number}, literal(DType::kI32, 0)));
    }
    return builder.concat(counts, 1);
}

/// Adds each count to the column of the result that `columns` gives it.
Value* sum_into_columns(Builder& builder, Value* counts, const std::vector<i64>& columns) {
    if (counts->dim(1) != length(columns) || columns.empty() || std::ranges::min(columns) < 0) {
        fail("'ngram_indexes' must give a position for each of the {} n-grams in the pool", counts->dim(1));
    }
    const Size width = builder.require_extent(Size(std::ranges::max(columns)) + 1, "the width of the result");
    const Shape at = indices_of(counts->shape());
    Value* zeros = builder.map({counts->dim(0), width}, literal(DType::kI32, 0));
    const Expr column = load(builder.constant(Tensor::of({length(columns)}, columns)), Shape{at[1]});
    return builder.scatter(zeros, counts->shape(), Expr(at[0] * width) + column,
                           accumulator(DType::kI32) + load(counts, at));
}

void import_tf_idf_vectorizer(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = integer_input(node, 0, 1, 2);
    const Shape batch = part_of(input->shape(), 0, input->rank() - 1);
    Value* counts =
        sum_into_columns(builder, count_pool(node, builder.reshape(input, {product(batch), input->dim(-1)})),
                         node.integers("ngram_indexes"));

    const std::string mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
    const Attribute* given = node.attribute("weights", Attribute::Kind::kFloats);
    Value* weights = given != nullptr && !given->floats.empty() && mode != "TF"
                         ? builder.constant(Tensor::of({length(given->floats)}, given->floats))
                         : builder.scalar(literal(DType::kF32, 1));
    Value* result = builder.elementwise({counts, weights}, [&](const Exprs& x) {
        return cast(DType::kF32, mode == "IDF" ? minimum(x[0], 1) : x[0]) * x[1];
    });
    node.set_output(builder.reshape(result, joined({batch, {result->dim(1)}})));
}

}  // namespace

Operators ngrams_operators() {
    return {{"TfIdfVectorizer", 9, import_tf_idf_vectorizer, "no strings; slow for a large pool"}};
}

}  // namespace ingot::onnx
