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

/// The scale and the zero point have rank 0 or the source's rank, and broadcast to the source.
struct Scaling : Operation {
    Value* source;
    Value* scale;
    Value* zero_point;

    Scaling(Value* operand, Value* step, Value* zero) : source(operand), scale(step), zero_point(zero) {}
    bool fits(const Node& node) const override;
};

/// Floats to bytes.
struct Quantize final : Scaling {
    using Scaling::Scaling;
    INGOT_OPERATION("quantize", source, scale, zero_point)
    Values decompose(Builder& builder, const Node& node) const override;
};

/// Bytes to floats. Without a scale the result is the int32 difference from the zero point.
struct Dequantize final : Scaling {
    using Scaling::Scaling;
    INGOT_OPERATION("dequantize", source, scale, zero_point)
    Values decompose(Builder& builder, const Node& node) const override;
};

Value* quantize(Builder& builder, Value* source, Value* scale, Value* zero_point);
Value* dequantize(Builder& builder, Value* source, Value* scale, Value* zero_point);

/// `[pieces, 2]`: how far each piece of the source's floats reaches below zero and above it.
struct ValueRange final : Operation {
    static constexpr i64 kPiece = 8192;

    Value* source;

    explicit ValueRange(Value* floats) : source(floats) {}
    INGOT_OPERATION("value_range", source)
};

}  // namespace ingot
