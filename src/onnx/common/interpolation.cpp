#include "onnx/common/interpolation.h"

namespace ingot::onnx {
namespace {

Expr blend_from(const std::vector<Taps>& axes, Exprs& indices, const std::function<Expr(const Exprs&)>& element) {
    if (indices.size() == axes.size()) {
        return element(indices);
    }
    Expr total;
    for (const Tap& tap : axes[indices.size()]) {
        indices.push_back(tap.index);
        Expr term = blend_from(axes, indices, element);
        indices.pop_back();
        term = tap.weight ? term * tap.weight : term;
        term = tap.may_miss ? guard(at_most(0, tap.index), term, literal(term.dtype(), 0)) : term;
        total = total ? total + term : term;
    }
    return total;
}

}  // namespace

Expr blend(const std::vector<Taps>& axes, const std::function<Expr(const Exprs&)>& element) {
    Exprs indices;
    return blend_from(axes, indices, element);
}

TapTable::TapTable(Builder& builder, Shape points, const Size& count,
                   const std::function<Tap(const Shape&, const Size&)>& tap) {
    const Tap any = tap(indices_of(points), Size::index(length(points), count));
    points.push_back(count);
    indices = builder.map(points, any.index);
    weights = any.weight ? builder.map(points, any.weight) : nullptr;
    may_miss = any.may_miss;
}

Tap TapTable::at(Shape point, const Size& number) const {
    point.push_back(number);
    return {.index = load(indices, point),
            .weight = weights != nullptr ? load(weights, point) : Expr(),
            .may_miss = may_miss};
}

Taps TapTable::at(const Shape& point) const {
    Taps taps;
    for (i64 number = 0; number < indices->dim(-1).value(); ++number) {
        taps.push_back(at(point, number));
    }
    return taps;
}

Expr linear_weight(const Expr& distance) { return maximum(1 - abs(distance), 0); }

Expr cubic_weight(const Expr& distance, double a) {
    const Expr x = abs(distance);
    const Expr near = (x * (a + 2) - (a + 3)) * x * x + 1;
    const Expr far = (((x - 5) * x + 8) * x - 4) * a;
    return select(at_most(x, 1), near, select(at_most(2, x), literal(x.dtype(), 0), far));
}

DType interpolation_type(DType dtype) {
    return dtype == DType::kF32 || byte_width(dtype) < 4 ? DType::kF32 : DType::kF64;
}

Expr from_interpolated(DType dtype, const Expr& value) {
    if (!is_integer(dtype)) {
        return cast(dtype, value);
    }
    const Expr lowest = identity_of(Reduction::kMax, dtype);
    const Expr highest = identity_of(Reduction::kMin, dtype);
    const Expr rounded = maximum(apply(Function::kRound, {value}), cast(value.dtype(), lowest));
    return select(less(rounded, cast(value.dtype(), highest)), cast(dtype, rounded), highest);
}

Expr clamped_index(const Expr& pixel, const Size& extent) {
    // Clamped once as a float, which might not fit in an integer, and again in case it was NaN.
    const Expr whole = cast(DType::kI64, minimum(pixel, size_as(pixel.dtype(), extent)));
    return maximum(minimum(whole, Expr(extent - 1)), 0);
}

Expr index_or_miss(const Expr& pixel, const Size& extent) {
    const Expr whole = cast(DType::kI64, pixel);
    return select(at_most(0, whole) & less(whole, Expr(extent)), whole, Size(-1));
}

}  // namespace ingot::onnx
