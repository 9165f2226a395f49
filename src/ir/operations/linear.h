// Matrix products and convolutions, as importers make them. Passes replace them by tuned forms where they can.
#pragma once

#include "ir/graph/graph.h"

namespace ingot {

/// Says that a product's left side holds the codes of a quantized tensor, which are bytes. Its right side is then a
/// constant of i8 or i16, and its sums of `(code - zero_point) * weight` are exact in i32.
struct ByteCodes {
    Value* zero_point = nullptr;   // a scalar; null for any other product
    bool replaces_floats = false;  // the model asked for float sums, so how they round is not fixed

    INGOT_FIELDS(zero_point, replaces_floats)
};

/// What is known of the left operand of a product.
enum class LeftSide : u8 {
    kPlain,
    kHidesRight,      // a zero in it is a mask: it hides even an infinity or NaN
    kMayBeBytes,      // if the right side is quantized, a method may round each row to bytes with scales of its own
    kNeedsAllDigits,  // small results count beside large terms, so no option rounds either side
};

/// `left [batch..., rows, depth]` times `right [batch..., depth, columns]`. The batch axes broadcast.
struct MatMul final : Operation {
    Value* left = nullptr;
    Value* right = nullptr;
    ByteCodes bytes;
    LeftSide left_side = LeftSide::kPlain;
    Expr finish;

    INGOT_OPERATION("matmul", left, right, bytes, left_side)
    bool fits(const Node& node) const override;
    Expr* epilogue() override { return &finish; }
    Values decompose(Builder& builder, const Node& node) const override;
};

/// The element of `matrices` at `row` and `column`, in the batch that `at` selects among the result's.
Expr matrix_element(Value* matrices, const Shape& at, const Shape& result, const Size& row, const Size& column);

/// Both operands have at least two axes.
Value* matmul(Builder& builder, Value* left, Value* right, LeftSide left_side = LeftSide::kPlain);

/// The same where a vector stands for one row on the left, or one column on the right.
Value* numpy_matmul(Builder& builder, Value* left, Value* right);

/// How a window moves over the spatial axes; one entry for each. The result's shape implies the padding at the far end.
struct Window {
    std::vector<i64> strides;
    std::vector<i64> dilations;
    Shape pads;  // before the first element

    INGOT_FIELDS(strides, dilations, pads)
};

/// Channels last: `input [batch, spatial..., channels]` gives `[batch, spatial..., filters]`. The weights keep ONNX's
/// order: `[filters, channels / groups, taps...]`, or `[channels, filters / groups, taps...]` if transposed.
struct Conv final : Operation {
    Value* input = nullptr;
    Value* weights = nullptr;
    ByteCodes bytes;
    Window window;
    i64 groups = 1;
    bool transposed = false;
    Expr finish;

    INGOT_OPERATION("conv", input, weights, bytes, window, groups, transposed)
    bool fits(const Node& node) const override;
    Expr* epilogue() override { return &finish; }
    Values decompose(Builder& builder, const Node& node) const override;
};

/// Below so many multiply-adds the general kernel is as quick as a tuned one, and compiles faster.
double worth_packing(const Value* weights);

/// Moves axis 1 to the end, and back.
Value* to_channels_last(Builder& builder, Value* value);
Value* to_channels_first(Builder& builder, Value* value);

}  // namespace ingot
