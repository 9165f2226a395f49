#include <cmath>

#include "onnx/common/elementwise.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

// Each multiplication rounds, so longer chains would be less accurate than `power`.
constexpr double kLongestProduct = 4;

Expr reciprocal(const Expr& x) { return 1 / x; }

Expr sign(const Expr& x) { return select(less(0, x), like(x, 1), select(less(x, 0), like(x, -1), x)); }

Expr erf(const Expr& x) { return cast(x.dtype(), apply(Function::kErf, {cast(real_type(x.dtype()), x)})); }

Expr repeated_product(const Expr& x, i64 count) {
    if (count <= 1) {
        return count == 1 ? x : like(x, 1);
    }
    const Expr half = repeated_product(x, count / 2);
    return count % 2 == 0 ? half * half : half * half * x;
}

/// Empty unless the exponent is a constant for which there is a cheaper formula.
Expr simple_power(const Expr& base, const Expr& exponent) {
    const double number = exponent.as_number().value_or(kInfinite);
    if (number >= 0 && number <= kLongestProduct && number == std::floor(number)) {
        return repeated_product(base, static_cast<i64>(number));
    }
    if (!is_float(base.dtype()) || (number != -1 && std::abs(number) != 0.5)) {
        return {};
    }
    // The square root differs from the power at -0 and at minus infinity.
    const Expr root = select(equal(base, -kInfinite), like(base, kInfinite), sqrt(base) + 0);
    return number == 0.5 ? root : reciprocal(number == -1 ? base : root);
}

Expr power(const Expr& base, const Expr& exponent) {
    const DType dtype = base.dtype();
    if (Expr simple = simple_power(base, exponent)) {
        return simple;
    }
    if (is_integer(dtype) && is_integer(exponent.dtype())) {
        return cast(dtype, apply(Function::kIntegerPower, {cast(DType::kI64, base), cast(DType::kI64, exponent)}));
    }
    const DType common = dtype == exponent.dtype() ? dtype : DType::kF64;
    return cast(dtype, apply(Function::kPower, {cast(common, base), cast(common, exponent)}));
}

/// The remainder that has the sign of the divisor.
Expr floored_remainder(const Expr& a, const Expr& b) {
    const Expr rest = apply(Function::kRemainder, {a, b});
    const Expr moved = select((less(a, 0) ^ less(b, 0)) & negation(equal(rest, 0)), rest + b, rest);
    return is_float(a.dtype()) ? select(equal(rest, 0), with_sign_of(b, like(b, 0)), moved) : moved;
}

void import_mod(NodeImport& node) {
    if (node.flag("fmod")) {
        import_function<Function::kRemainder>(node);
    } else {
        map_binary(node, floored_remainder);
    }
}

Expr combined(Function function, const Exprs& elements) {
    Expr total = elements.front();
    for (const Expr& element : std::span(elements).subspan(1)) {
        total = apply(function, {total, element});
    }
    return total;
}

template <Function Combiner>
void import_variadic(NodeImport& node) {
    node.map_inputs(node.input_count(), [](const Exprs& all) { return combined(Combiner, all); });
}

void import_mean(NodeImport& node) {
    node.map_inputs(node.input_count(), [](const Exprs& all) { return combined(Function::kAdd, all) / all.size(); });
}

}  // namespace

Operators arithmetic_operators() {
    using enum Function;
    return {
        {"Abs", 6, import_function<kAbs>},
        {"Add", 7, import_function<kAdd>},
        {"Ceil", 6, import_function<kCeil>},
        {"Div", 7, import_function<kDivide>, "an integer divided by zero gives zero"},
        {"Erf", 9, import_unary<erf>},
        {"Exp", 6, import_function<kExp>},
        {"Expm1", 29, import_function<kExpm1>},
        {"Floor", 6, import_function<kFloor>},
        {"Log", 6, import_function<kLog>},
        {"Log1p", 29, import_function<kLog1p>},
        {"Max", 6, import_variadic<kMaximum>},
        {"Mean", 6, import_mean},
        {"Min", 6, import_variadic<kMinimum>},
        {"Mod", 10, import_mod},
        {"Mul", 7, import_function<kMultiply>},
        {"Neg", 6, import_function<kNegate>},
        {"Pow", 7, import_binary<power>},
        {"Reciprocal", 6, import_unary<reciprocal>},
        {"Round", 11, import_function<kRound>},
        {"Sign", 9, import_unary<sign>},
        {"Sqrt", 6, import_function<kSqrt>},
        {"Sub", 7, import_function<kSubtract>},
        {"Sum", 6, import_variadic<kAdd>},
    };
}

}  // namespace ingot::onnx
