// Quantization. `Quantize` and `Dequantize` are maps that stay recognisable until `keep_integers` has seen them.
#pragma once

#include "ir/linear_operations.h"

namespace ingot {

/// `saturate(round(steps) + zero_point)` as `dtype`, with ties to even. `steps` is a float32 and `zero_point` an int32;
/// `limits` fit in 16 bits. NaN becomes the lowest value.
Expr quantized(const Expr& steps, const Expr& zero_point, DType dtype, Range limits);

/// The same number in fewer steps, if `expr` converts to float the distance of `quantized` bytes from their own zero
/// point. Otherwise `expr`.
Expr without_round_trip(const Expr& expr);

/// Of uint8 or int8.
Range byte_limits(DType dtype);
inline bool is_byte(DType dtype) { return dtype == DType::kU8 || dtype == DType::kI8; }

/// Floats to bytes. The scale and the zero point have rank 0 or the source's rank, and broadcast to the source.
struct Quantize final : Operation {
    Value* source = nullptr;
    Value* scale = nullptr;
    Value* zero_point = nullptr;

    const char* name() const override { return "quantize"; }
    bool fits(const Node& node) const override;
    Values decompose(Builder& builder, const Node& node) const override;
    void visit(FieldVisitor& visit) override {
        visit("source", source);
        visit("scale", scale);
        visit("zero_point", zero_point);
    }
};

/// Bytes to floats, in the same way. Without a scale the result is the int32 difference from the zero point.
struct Dequantize final : Operation {
    Value* source = nullptr;
    Value* scale = nullptr;
    Value* zero_point = nullptr;

    const char* name() const override { return "dequantize"; }
    bool fits(const Node& node) const override;
    Values decompose(Builder& builder, const Node& node) const override;
    void visit(FieldVisitor& visit) override {
        visit("source", source);
        visit("scale", scale);
        visit("zero_point", zero_point);
    }
};

Value* quantize(Builder& builder, Value* source, Value* scale, Value* zero_point);
Value* dequantize(Builder& builder, Value* source, Value* scale, Value* zero_point);

/// `[pieces, 2]`: how far each piece of the source's floats reaches below zero and above it.
struct ValueRange final : Operation {
    static constexpr i64 kPiece = 8192;

    Value* source;

    explicit ValueRange(Value* floats) : source(floats) {}
    const char* name() const override { return "value_range"; }
    void visit(FieldVisitor& visit) override { visit("source", source); }
};

/// The int32 sums of `(input - zero_point) * weight`, for bytes with channels last. With no taps it is a matrix
/// product. kernels/integer_layout.h says how the weights are packed.
struct IntegerConv final : Operation {
    Value* input = nullptr;
    Value* zero_point = nullptr;
    Value* weights = nullptr;
    Value* totals = nullptr;  // the sum of each filter's weights
    std::vector<i64> taps;
    Window window;
    i64 groups = 1;

    bool planar = false;  // the input has its channels first
    bool depthwise = false;
    i64 block_filters = 0;
    i64 runs_in_row = 1;
    i64 run_bytes = 0;
    bool pairs_fit = false;  // no two neighbouring products can leave 16 bits

    bool replaces_floats = false;  // the model asked for float sums, so how they round is not fixed
    Expr finish;

    const char* name() const override { return "integer_conv"; }
    Expr* epilogue() override { return &finish; }
    void visit(FieldVisitor& visit) override {
        visit("input", input);
        visit("zero_point", zero_point);
        visit("weights", weights);
        visit("totals", totals);
        visit("taps", taps);
        window.visit(visit);
        visit("groups", groups);
        visit("planar", planar);
        visit("depthwise", depthwise);
        visit("block_filters", block_filters);
        visit("runs_in_row", runs_in_row);
        visit("run_bytes", run_bytes);
        visit("pairs_fit", pairs_fit);
        visit("replaces_floats", replaces_floats);
        visit("epilogue", finish);
    }
};

}  // namespace ingot
