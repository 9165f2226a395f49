// A matrix product of floats as the methods of both backends see it.
#pragma once

#include "backends/common/panels.h"
#include "plan/method.h"

namespace ingot {

/// Why no method for floats takes the product, or null.
const char* why_not_packed(const Node& node, bool takes_doubles = false);

/// `batches` products of `rows` by `depth` times `depth` by the result's last size. In the offsets, index 0 is the
/// batch.
struct ProductOffer : Offer {
    Size batches = 1;
    Size rows;
    Size depth;
    Value* left = nullptr;
    Size left_offset;
    Size row_stride;
    Panels weights;  // as the graph has them, until they are packed
    Size weights_offset;
    Expr finish;

    /// Each matrix on the right has a multiple of `panel_width` columns, once it is packed.
    ProductOffer(const Node& node, const Request& request, i64 panel_width = kPanelWidth);

    INGOT_OPERATION("matmul", batches, rows, depth, left, left_offset, row_stride, weights, weights_offset)
    Expr* epilogue() override { return &finish; }
    void pack(Builder& builder) override;
};

}  // namespace ingot
