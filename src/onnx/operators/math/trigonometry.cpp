// Each formula is arranged so that nothing cancels near zero or one, and nothing overflows before the result does.
#include <numbers>

#include "onnx/common/elementwise.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

constexpr double kHuge = 0x1p28;  // from here on `x * x + 1` is `x * x`, even in double precision

Expr tan(const Expr& x) { return sin(x) / cos(x); }

Expr asin(const Expr& x) { return apply(Function::kAtan, {x / sqrt((1 - x) * (1 + x))}); }

Expr acos(const Expr& x) { return 2 * apply(Function::kAtan, {sqrt((1 - x) / (1 + x))}); }

/// `exp(x) / 2`.
Expr half_exp(const Expr& x) {
    const Expr root = exp(x * 0.5);
    return root * 0.5 * root;
}

Expr sinh(const Expr& x) {
    const Expr grown = expm1(abs(x));
    return with_sign_of(x, select(less(grown, kHuge), (grown + grown / (grown + 1)) * 0.5, half_exp(abs(x))));
}

Expr cosh(const Expr& x) {
    const Expr half = half_exp(abs(x));
    return half + 0.25 / half;
}

Expr asinh(const Expr& x) {
    const Expr size = abs(x);
    const Expr moderate = log1p(size + x * x / (1 + sqrt(x * x + 1)));
    return with_sign_of(x, select(less(size, kHuge), moderate, log(size) + std::numbers::ln2));
}

Expr acosh(const Expr& x) {
    const Expr excess = x - 1;
    return select(less(x, kHuge), log1p(excess + sqrt(excess) * sqrt(x + 1)), log(x) + std::numbers::ln2);
}

Expr atanh(const Expr& x) { return with_sign_of(x, log1p(2 * abs(x) / (1 - abs(x))) * 0.5); }

}  // namespace

Operators trigonometry_operators() {
    return {
        {"Acos", 7, import_unary<acos>},
        {"Acosh", 9, import_unary<acosh>},
        {"Asin", 7, import_unary<asin>},
        {"Asinh", 9, import_unary<asinh>},
        {"Atan", 7, import_function<Function::kAtan>},
        {"Atanh", 9, import_unary<atanh>},
        {"Cos", 7, import_function<Function::kCos>},
        {"Cosh", 9, import_unary<cosh>},
        {"Sin", 7, import_function<Function::kSin>},
        {"Sinh", 9, import_unary<sinh>},
        {"Tan", 7, import_unary<tan>},
    };
}

}  // namespace ingot::onnx
