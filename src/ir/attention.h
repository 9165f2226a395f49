#pragma once

#include "ir/graph.h"

namespace ingot {

/// `softmax(score(scale * queries * keys')) * values` in float32, for each head: a point of `heads`.
///
/// Importers never make it: they spell attention out, and `recognize_attention` finds it there as in any other graph.
struct Attention final : Operation {
    /// The indices that its sizes and expressions use. `kColumn` serves only to find the strides.
    enum Index : u8 { kQuery, kKey, kColumn, kFirstHeadAxis };

    /// Where each head's matrix lies. `offset` is any function of the head, so heads may share keys and values.
    struct Matrices {
        Value* base = nullptr;
        Size offset;
        Size row_stride;
        Size column_stride;

        void visit(FieldVisitor& visit, const char* name) {
            visit(name, base);
            visit("offset", offset);
            visit("row_stride", row_stride);
            visit("column_stride", column_stride);
        }
    };

    Shape heads;  // with the batch axes
    Size query_count;
    Size key_count;
    Size depth;
    Size width;
    Matrices queries;  // [query_count, depth]
    Matrices keys;     // [key_count, depth]
    Matrices values;   // [key_count, width]
    Matrices output;   // [query_count, width] in the result, so without a base; its columns are adjacent
    double scale = 1;
    /// What enters the softmax, over the accumulator, which is the scaled product. Vectorizable along the queries.
    Expr score;
    /// Whether a query's weights all become zero: either that the accumulator, a weight, is NaN; or a condition that
    /// uses neither the accumulator nor the key.
    Expr drops;
    bool hides_values = false;  // see `MatMul::hides_right`

    const char* name() const override { return "attention"; }
    bool fits(const Node& node) const override;
    void visit(FieldVisitor& visit) override {
        visit("heads", heads);
        visit("query_count", query_count);
        visit("key_count", key_count);
        visit("depth", depth);
        visit("width", width);
        queries.visit(visit, "queries");
        keys.visit(visit, "keys");
        values.visit(visit, "values");
        output.visit(visit, "output");
        visit("scale", scale);
        visit("score", score);
        visit("drops", drops);
        visit("hides_values", hides_values);
    }
};

}  // namespace ingot
