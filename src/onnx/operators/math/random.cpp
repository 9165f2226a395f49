// Every distribution is a formula over uniform numbers.
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ir/operations/numeric.h"
#include "onnx/common/axes.h"
#include "onnx/common/elementwise.h"
#include "onnx/import/element_types.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

using DType::kF64;

/// Dropout has its seed as an integer, the others as a float.
enum class SeedKind : u8 { kReal, kInteger };

Value* draw_uniform(NodeImport& node, const Shape& shape, SeedKind kind = SeedKind::kReal) {
    Uniform uniform;
    uniform.id = node.builder().graph().new_id();
    if (node.has_attribute("seed")) {
        uniform.seed = kind == SeedKind::kInteger ? static_cast<u32>(node.integer("seed"))
                                                  : literal(DType::kI64, node.real("seed"))->constant.as<u32>();
    }
    return node.builder().add(uniform, {.dtype = kF64, .shape = shape});
}

ElementType result_type(NodeImport& node, ElementType usual) {
    return element_type(node.integer("dtype", static_cast<i64>(usual)));
}

/// The largest value of a real type below `end`, or at it if that `is_included`.
double last_value(ElementType type, double end, bool is_included) {
    // The doubles are numbered in their order, which rounding keeps.
    const auto rounded = [&](i64 place) {
        const double number = std::copysign(std::bit_cast<double>(std::abs(place)), static_cast<double>(place));
        return cast(kF64, convert_to(type, literal(kF64, number))).as_number().value();
    };
    i64 outside = std::bit_cast<i64>(std::numeric_limits<double>::infinity());
    i64 inside = -outside;
    while (inside + 1 != outside) {
        const i64 middle = std::midpoint(inside, outside);
        const double value = rounded(middle);
        (value < end || (is_included && value == end) ? inside : outside) = middle;
    }
    return rounded(inside);
}

/// Rounding to `type` would take the numbers that are nearest to an end out of the range.
Value* draw_between(NodeImport& node, const Shape& shape, ElementType type) {
    const double low = node.real("low", 0);
    const double high = node.real("high", 1);
    const ElementType real = is_float(traits(type).carrier) ? type : ElementType::kFloat64;
    const double first = -last_value(real, -std::min(low, high), true);
    const double last = last_value(real, std::max(low, high), low == high);
    return node.builder().each(draw_uniform(node, shape), [&](const Expr& x) {
        return minimum(maximum(x * (high - low) + low, like(x, first)), like(x, last));
    });
}

/// The Box-Muller transform.
Value* draw_normal(NodeImport& node, const Shape& shape, ElementType /*type*/) {
    Value* pairs = draw_uniform(node, joined({shape, {2}}));
    return node.builder().map(shape, [&](const Shape& at) {
        const Expr radius = sqrt(log(1 - load(pairs, joined({at, {0}}))) * -2);
        const Expr angle = load(pairs, joined({at, {1}})) * (2 * std::numbers::pi);
        return radius * cos(angle) * node.real("scale", 1) + node.real("mean", 0);
    });
}

using Draw = Value* (*)(NodeImport&, const Shape&, ElementType);

template <Draw Distribution>
void import_random(NodeImport& node) {
    const std::vector<i64> sizes = node.integers("shape");
    const Shape shape = node.builder().require_extents({sizes.begin(), sizes.end()}, "a size of the new tensor");
    const ElementType type = result_type(node, ElementType::kFloat32);
    node.set_output(0, convert_to(node.builder(), type, Distribution(node, shape, type)));
}

template <Draw Distribution>
void import_random_like(NodeImport& node) {
    const ElementType type = result_type(node, node.input_type(0));
    node.set_output(0, convert_to(node.builder(), type, Distribution(node, node.input(0)->shape(), type)));
}

Value* draw_bernoulli(NodeImport& node, const Shape& shape, ElementType /*type*/) {
    return node.builder().elementwise({draw_uniform(node, shape), node.input(0)},
                                      [](const Exprs& x) { return less(x[0], cast(kF64, x[1])); });
}

/// A sample is the number of classes whose running weight is at most a random share of the whole.
void import_multinomial(NodeImport& node) {
    Builder& builder = node.builder();
    Value* logits = real_input(node, 0, 2, 2);
    const Size classes = logits->dim(1);
    builder.require(less(0, classes), "it has no class to draw");
    const Shape shape{logits->dim(0), builder.require_extent(node.integer("sample_size", 1), "the number of samples")};

    Cumulative running;
    running.total = Cumulative::Total::kLogSumExp;
    running.source = builder.reshape(builder.cast(logits, kF64), {shape[0], classes, 1});
    Value* weights = builder.add(running, running.source->type());
    Value* shares = draw_uniform(node, shape);
    Value* thresholds = builder.map(
        shape, [&](const Shape& at) { return log(load(shares, at)) + load(weights, Shape{at[0], classes - 1, 0}); });
    Value* samples =
        builder.reduce(Reduction::kSum, shape, {max(classes - 1, 0)}, [&](const Shape& at, const Shape& reduced) {
            return cast(DType::kI64, at_most(load(weights, Shape{at[0], reduced[0], 0}), load(thresholds, at)));
        });
    node.set_output(0, convert_to(builder, result_type(node, ElementType::kInt32), samples));
}

void import_dropout(NodeImport& node) {
    Builder& builder = node.builder();
    Value* data = node.input(0);
    const Expr training = node.has_input(2) ? node.scalar(2) : holds(0);
    const Expr given = node.has_input(1) ? cast(kF64, node.scalar(1)) : literal(kF64, 0.5);
    const Expr ratio = select(training, given, like(given, 0));
    if (ratio.as_number() == 0) {
        node.ignore("ratio", "seed");
        node.set_output(0, node.binding(0));
        node.set_output(1, builder.map(data->shape(), literal(node.opset() < 10 ? data->dtype() : DType::kBool, 1)));
        return;
    }
    Value* mask = builder.each(draw_uniform(node, data->shape(), SeedKind::kInteger),
                               [&](const Expr& x) { return at_most(ratio, x); });
    const Expr scale = cast(data->dtype(), 1 / (1 - ratio));
    node.set_output(
        builder.elementwise({data, mask}, [&](const Exprs& x) { return x[0] * scale * cast(data->dtype(), x[1]); }));
    node.set_output(1, mask);
}

}  // namespace

Operators random_operators() {
    return {
        {"Bernoulli", 15, import_random_like<draw_bernoulli>},
        {"Dropout", 7, import_dropout},
        {"Multinomial", 7, import_multinomial},
        {"RandomNormal", 1, import_random<draw_normal>},
        {"RandomNormalLike", 1, import_random_like<draw_normal>},
        {"RandomUniform", 1, import_random<draw_between>},
        {"RandomUniformLike", 1, import_random_like<draw_between>},
    };
}

}  // namespace ingot::onnx
