// Quantization. `Quantize` and `Dequantize` are maps that stay recognisable until `keep_integers` has seen them.
#pragma once

#include "ir/operations/linear.h"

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

}  // namespace ingot
