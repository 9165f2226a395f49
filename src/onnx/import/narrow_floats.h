// The real types that are narrower than float32. Every value of theirs is a float32 too, which is what carries it.
#pragma once

#include "ir/expr/expr.h"

namespace ingot::onnx {

struct Rounding {
    enum class Mode : u8 { kUp, kDown, kNearest };

    /// Whether an 8-bit type gives its largest value for what lies beyond it. The 16-bit types never do, and the types
    /// under a byte, which have neither infinity nor NaN, always do.
    bool saturate = true;
    /// For float8_e8m0fnu. The other types round to nearest, ties to even.
    Mode mode = Mode::kUp;
};

/// The value of `type` that a number of any type becomes, rounded once, as a float32.
Expr round_to_float(ElementType type, const Expr& number, Rounding rounding);

/// Between a value of `type` and its bits, which are the low bits of an i32.
Expr decode_float(ElementType type, const Expr& code);
Expr encode_float(ElementType type, const Expr& value);

}  // namespace ingot::onnx
