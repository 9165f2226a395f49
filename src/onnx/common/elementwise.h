// What the importers of element-wise operators share.
#pragma once

#include "onnx/import/node_import.h"

namespace ingot::onnx {

/// The output is `function` of each element of the input.
inline void map_unary(NodeImport& node, const std::function<Expr(const Expr&)>& function) {
    node.map_inputs(1, [&](const Exprs& x) { return function(x[0]); });
}

/// The same for two inputs, which are broadcast.
inline void map_binary(NodeImport& node, const std::function<Expr(const Expr&, const Expr&)>& function) {
    node.map_inputs(2, [&](const Exprs& x) { return function(x[0], x[1]); });
}

// The importers of operators that have no attributes.
template <Expr (*Formula)(const Expr&)>
void import_unary(NodeImport& node) {
    map_unary(node, Formula);
}

template <Expr (*Formula)(const Expr&, const Expr&)>
void import_binary(NodeImport& node) {
    map_binary(node, Formula);
}

template <Function Applied>
void import_function(NodeImport& node) {
    if (traits(Applied).arity == 1) {
        map_unary(node, [](const Expr& x) { return apply(Applied, {x}); });
    } else {
        map_binary(node, [](const Expr& a, const Expr& b) { return apply(Applied, {a, b}); });
    }
}

constexpr double kInfinite = std::numeric_limits<double>::infinity();

inline Expr expm1(const Expr& x) { return apply(Function::kExpm1, {x}); }
inline Expr log1p(const Expr& x) { return apply(Function::kLog1p, {x}); }
inline Expr sin(const Expr& x) { return apply(Function::kSin, {x}); }
inline Expr cos(const Expr& x) { return apply(Function::kCos, {x}); }
inline Expr is_nan(const Expr& x) { return negation(equal(x, x)); }
inline Expr is_finite(const Expr& x) { return less(abs(x), kInfinite); }

inline Expr shifted_left(const Expr& x, int count) {
    return count == 0 ? x : apply(Function::kShiftLeft, {x, size_as(x.dtype(), count)});
}
inline Expr shifted_right(const Expr& x, int count) {
    return apply(Function::kShiftRight, {x, size_as(x.dtype(), count)});
}

/// `number` in the type of `x`.
inline Expr like(const Expr& x, double number) { return literal(x.dtype(), number); }

/// True for -0 too.
inline Expr has_sign_bit(const Expr& x) {
    return less(bit_cast(byte_width(x.dtype()) == 8 ? DType::kI64 : DType::kI32, x), 0);
}

/// `magnitude`, which is not negative, with the sign of the real number `x`.
inline Expr with_sign_of(const Expr& x, const Expr& magnitude) {
    return select(has_sign_bit(x), -magnitude, magnitude);
}

/// The type in which a formula over real numbers is computed.
inline DType real_type(DType dtype) { return is_float(dtype) ? dtype : DType::kF64; }

}  // namespace ingot::onnx
