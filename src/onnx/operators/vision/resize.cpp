// Resize and Upsample. Coordinates are computed in float32, as ONNX Runtime does, because ties depend on it.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "onnx/common/interpolation.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

struct Method {
    std::string mode;
    std::string coordinates = "asymmetric";
    std::string rounding = "floor";  // also "legacy": up when shrinking, and otherwise down
    double cubic_a = -0.75;
    bool exclude_outside = false;
    bool antialias = false;
    double extrapolation = 0;

    bool crops() const { return coordinates == "tf_crop_and_resize"; }
};

Expr real(const Size& size) { return size_as(DType::kF32, size); }
Expr real(double number) { return literal(DType::kF32, number); }

struct Axis {
    i64 number = 0;
    Size from;
    Size to;
    Expr scale;
    Expr start = real(0.0);  // of the crop, as shares of the axis
    Expr end = real(1.0);

    bool is_unchanged() const { return scale.as_number() == 1 && start.as_number() == 0 && end.as_number() == 1; }
};

/// Where position `at` of the result lies in the input.
Expr source_position(const Method& method, const Axis& axis, const Size& at) {
    const Expr x = real(at);
    const Expr last = real(axis.from - 1);
    const Expr is_alone = holds(at_most(axis.to, 1));
    Expr centred = (x + 0.5) / axis.scale - 0.5;
    const std::string& mode = method.coordinates;
    if (mode == "asymmetric") {
        return x / axis.scale;
    }
    if (mode == "align_corners") {
        return select(is_alone, real(0.0), x * last / real(axis.to - 1));
    }
    if (mode == "pytorch_half_pixel") {
        return select(is_alone, real(0.0), centred);
    }
    if (mode == "half_pixel_symmetric") {
        const Expr offset = real(axis.from) / 2 * (1 - real(axis.to) / (axis.scale * real(axis.from)));
        return offset + (x + 0.5) / axis.scale - 0.5;
    }
    if (mode == "tf_half_pixel_for_nn") {
        return (x + 0.5) / axis.scale;
    }
    if (method.crops()) {
        return select(is_alone, (axis.start + axis.end) * 0.5 * last,
                      axis.start * last + x * (axis.end - axis.start) * last / real(axis.to - 1));
    }
    return centred;
}

Expr nearest_pixel(const Method& method, const Axis& axis, const Expr& x) {
    Expr below = floor(x);
    const Expr fraction = x - below;
    Expr goes_up = less(0, fraction);
    if (method.rounding == "floor") {
        return below;
    }
    if (method.rounding == "legacy") {
        goes_up = goes_up & less(axis.scale, 1);
    } else if (method.rounding != "ceil") {
        goes_up = method.rounding == "round_prefer_floor" ? less(0.5, fraction) : at_most(0.5, fraction);
    }
    return select(goes_up, below + 1, below);
}

/// The number of times that each pixel is repeated, if that is all that happens. Such an index needs no table.
std::optional<i64> repetitions(const Method& method, const Axis& axis) {
    const double scale = axis.scale.as_number().value_or(0);
    const bool centred = method.coordinates == "half_pixel" || method.coordinates == "pytorch_half_pixel";
    const bool repeats = method.coordinates == "asymmetric"
                             ? method.rounding == "floor" || method.rounding == "legacy" ||
                                   (scale == 2 && method.rounding == "round_prefer_floor")
                             : centred && method.rounding.starts_with("round");
    const bool whole = scale >= 1 && scale <= 1024 && axis.to == axis.from * static_cast<i64>(scale);
    return repeats && whole && scale == std::floor(scale) ? std::optional(static_cast<i64>(scale)) : std::nullopt;
}

Value* resize_nearest(Builder& builder, Value* value, const Method& method, const std::vector<Axis>& axes) {
    Shape shape = value->shape();
    for (const Axis& axis : axes) {
        shape[axis.number] = axis.to;
    }
    const Shape at = indices_of(shape);
    Exprs indices(at.begin(), at.end());
    for (const Axis& axis : axes) {
        if (const std::optional<i64> times = repetitions(method, axis)) {
            indices[axis.number] = floor_div(at[axis.number], *times);
            continue;
        }
        Value* table = builder.map({axis.to}, [&](const Shape& own) {
            const Expr pixel = nearest_pixel(method, axis, source_position(method, axis, own[0]));
            const Expr is_kept = equal(axis.scale, 1) & holds(method.crops() ? 0 : 1);
            return clamped_index(select(is_kept, real(own[0]), pixel), axis.from);
        });
        indices[axis.number] = load(table, Shape{at[axis.number]});
    }
    return builder.map(shape, load(value, indices));
}

TapTable interpolation_taps(Builder& builder, const Method& method, const Axis& axis, DType dtype) {
    const bool cubic = method.mode == "cubic";
    const Expr sharpness = method.antialias ? minimum(axis.scale, 1) : real(1.0);
    const Expr reach = cast(DType::kI64, apply(Function::kCeil, {(cubic ? 2 : 1) / sharpness}));
    const Size half = clamp(builder.read_size(reach), 1, kLargestExtent);
    TapTable table(builder, {axis.to}, half * 2, [&](const Shape& at, const Size& number) {
        const Expr x = source_position(method, axis, at[0]);
        const Expr pixel = floor(x) + real(number + 1 - half);
        const Expr distance = cast(dtype, pixel - x) * cast(dtype, sharpness);
        Expr weight = cubic ? cubic_weight(distance, method.cubic_a) : linear_weight(distance);
        if (method.exclude_outside) {
            weight = select(at_most(0, pixel) & less(pixel, real(axis.from)), weight, literal(dtype, 0));
        }
        // No pixel outside the filter may join in, even as 0 * infinity. An antialiasing filter's width varies, and an
        // axis may turn out to keep its size.
        const Expr index = clamped_index(pixel, axis.from);
        if (method.antialias || (axis.number < 2 && !axis.scale.as_number())) {
            return Tap{select(equal(weight, 0), Size(-1), index), weight, true};
        }
        // To spare the image's axes that test, all taps share the one pixel, in parts that add up exactly.
        const Expr is_kept = equal(axis.scale, 1) & equal(x, real(at[0]));
        const Expr share = cubic ? size_as(dtype, max(number * 2 - 2, 1)) / 8 : literal(dtype, 0.5);
        return axis.scale.as_number()
                   ? Tap{index, weight}
                   : Tap{select(is_kept, clamped_index(x, axis.from), index), select(is_kept, share, weight)};
    });
    if (method.exclude_outside || method.antialias) {
        Value* sums = builder.reduce_axes(Reduction::kSum, table.weights, {0, 1});
        table.weights = builder.elementwise({table.weights, sums},
                                            [](const Exprs& x) { return select(equal(x[1], 0), x[0], x[0] / x[1]); });
    }
    return table;
}

/// Interpolates along all of `axes` in one pass. Only a single axis may have many taps.
Value* interpolate(Builder& builder, Value* value, const Method& method, std::span<const Axis> axes) {
    constexpr i64 kMostUnrolledTaps = 8;
    Shape shape = value->shape();
    std::vector<TapTable> tables;
    for (const Axis& axis : axes) {
        shape[axis.number] = axis.to;
        tables.push_back(interpolation_taps(builder, method, axis, value->dtype()));
    }
    const auto blended = [&](const Shape& at, const std::vector<Taps>& taps) {
        return blend(taps, [&](const Exprs& moved) {
            Exprs indices(at.begin(), at.end());
            for (std::size_t position = 0; position < axes.size(); ++position) {
                indices[axes[position].number] = moved[position];
            }
            return load(value, indices);
        });
    };
    const Size count = tables[0].indices->dim(1);
    if (!count.is_constant() || count.value() > kMostUnrolledTaps) {
        return builder.reduce(Reduction::kSum, shape, {count}, [&](const Shape& at, const Shape& number) {
            return blended(at, {{tables[0].at({at[axes[0].number]}, number[0])}});
        });
    }
    return builder.map(shape, [&](const Shape& at) {
        std::vector<Taps> taps;
        for (std::size_t position = 0; position < axes.size(); ++position) {
            taps.push_back(tables[position].at({at[axes[position].number]}));
        }
        return blended(at, taps);
    });
}

Value* resize_smoothly(Builder& builder, Value* source, const Method& method, const std::vector<Axis>& axes) {
    Value* value = builder.cast(source, interpolation_type(source->dtype()));
    // Many channels fill the vectors, and then one pass saves memory traffic, unless the last pass writes most. Planes
    // go one axis at a time, the innermost first, since only that pass has to gather single elements.
    const bool many_channels = value->rank() == 4 && estimate(value->dim(1)) >= 8;
    const bool enlarges_much = axes[0].scale.as_number() >= 4;
    if (axes.size() == 2 && method.mode == "linear" && !method.antialias && many_channels && !enlarges_much) {
        value = interpolate(builder, value, method, axes);
    } else {
        for (const Axis& axis : std::views::reverse(axes)) {
            value = interpolate(builder, value, method, {&axis, 1});
        }
    }
    return builder.each(value, [&](const Expr& x) { return from_interpolated(source->dtype(), x); });
}

Value* extrapolate(Builder& builder, Value* value, const Method& method, const std::vector<Axis>& axes) {
    return builder.map(value->shape(), [&](const Shape& at) {
        Expr outside = holds(0);
        for (const Axis& axis : axes) {
            const Expr x = source_position(method, axis, at[axis.number]);
            outside = outside | less(x, 0) | less(real(axis.from - 1), x);
        }
        return select(outside, literal(value->dtype(), method.extrapolation), load(value, at));
    });
}

void resize(NodeImport& node, const Method& method, std::vector<Axis> axes) {
    Builder& builder = node.builder();
    std::erase_if(axes, [](const Axis& axis) { return axis.is_unchanged(); });
    std::ranges::sort(axes, {}, &Axis::number);
    for (const Axis& axis : axes) {
        builder.require(either(less(0, axis.from), equal(axis.to, 0)), "an empty axis cannot be resized to {}",
                        {axis.to});
    }
    Value* value = node.input(0);
    if (!axes.empty()) {
        value = (method.mode == "nearest" ? resize_nearest : resize_smoothly)(builder, value, method, axes);
    }
    node.set_output(method.crops() ? extrapolate(builder, value, method, axes) : value);
}

Size extent_from(Builder& builder, const Expr& size) {
    return builder.require_extent(builder.read_size(cast(DType::kI64, size)), "a resized axis");
}

void set_scale(Builder& builder, Axis& axis, const Expr& scale) {
    // Such a fraction is exact in a float, so the size can stay symbolic.
    constexpr i64 kDenominator = 64;
    builder.require(builder.read_size(less(0, scale)), "each scale must be above 0");
    const double parts = scale.as_number().value_or(0) * kDenominator;
    axis.scale = scale;
    if (parts >= 1 && parts <= 1024 * kDenominator && parts == std::floor(parts)) {
        const i64 common = std::gcd(static_cast<i64>(parts), kDenominator);
        axis.to = floor_div(axis.from * (static_cast<i64>(parts) / common), kDenominator / common);
    } else {
        axis.to = extent_from(builder, real(axis.from) * scale);
    }
}

/// The elements of a float vector that has `count` of them.
Exprs reals_of(const NodeImport& node, i64 position, i64 count, const std::string& what) {
    Value* vector = node.input(position, 1, 1);
    node.builder().require(equal(vector->dim(0), count), fmt::format("it needs {} {}, not {{}}", count, what),
                           {vector->dim(0)});
    Exprs elements;
    for (i64 index = 0; index < count; ++index) {
        elements.push_back(cast(DType::kF32, load(vector, Shape{index})));
    }
    return elements;
}

void set_scales(Builder& builder, std::vector<Axis>& axes, const Exprs& scales) {
    if (scales.size() != axes.size()) {
        fail("it needs {} scales, not {}", axes.size(), scales.size());
    }
    for (std::size_t position = 0; position < axes.size(); ++position) {
        set_scale(builder, axes[position], scales[position]);
    }
}

Expr ratio_of(const Size& to, const Size& from) {
    for (i64 times = 1; times <= 32; ++times) {
        if (to == from * times) {
            return real(Size(times));
        }
    }
    return real(to) / real(from);
}

void set_sizes(Builder& builder, std::vector<Axis>& axes, const Shape& sizes, const std::string& policy) {
    if (sizes.size() != axes.size()) {
        fail("it needs {} sizes, not {}", axes.size(), sizes.size());
    }
    Expr common;
    for (std::size_t position = 0; position < axes.size(); ++position) {
        Axis& axis = axes[position];
        axis.to = builder.require_extent(sizes[position], "a resized axis");
        axis.scale = ratio_of(axis.to, axis.from);
        const Function pick = policy == "not_larger" ? Function::kMinimum : Function::kMaximum;
        common = common ? apply(pick, {common, axis.scale}) : axis.scale;
    }
    if (policy != "stretch") {
        for (Axis& axis : axes) {
            axis.scale = common;
            axis.to = extent_from(builder, real(axis.from) * common + 0.5);
        }
    }
}

std::vector<Axis> axes_of(NodeImport& node) {
    const Value* value = node.input(0, 1);
    const std::vector<i64> all = axes_from(0, value->rank());
    std::vector<Axis> axes;
    for (const i64 given : node.opset() >= 18 ? node.integers("axes", all) : all) {
        const i64 number = normalized_axis(given, value->rank());
        if (std::ranges::count(axes, number, &Axis::number) != 0) {
            fail("axis {} is listed twice", number);
        }
        axes.push_back({.number = number, .from = value->dim(number)});
    }
    return axes;
}

Exprs scale_attributes(NodeImport& node) {
    if (node.has_attribute("height_scale")) {
        return {real(1.0), real(1.0), real(node.real("height_scale")), real(node.real("width_scale"))};
    }
    const Attribute* given = node.attribute("scales", Attribute::Kind::kFloats);
    return given != nullptr ? mapped(given->floats, [](double scale) { return real(scale); }) : Exprs();
}

/// Resize had this form too, in opset 10.
void import_upsample(NodeImport& node) {
    const bool nearest = node.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
    std::vector<Axis> axes = axes_of(node);
    set_scales(node.builder(), axes,
               node.opset() < 9 ? scale_attributes(node) : reals_of(node, 1, length(axes), "scales"));
    resize(node, {.mode = nearest ? "nearest" : "linear", .rounding = "legacy"}, axes);
}

void import_resize(NodeImport& node) {
    if (node.opset() < 11) {
        import_upsample(node);
        return;
    }
    const Method method{
        .mode = node.choice("mode", {"nearest", "linear", "cubic"}),
        .coordinates = node.choice("coordinate_transformation_mode",
                                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
        .rounding = node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
        .cubic_a = node.real("cubic_coeff_a", -0.75),
        .exclude_outside = node.flag("exclude_outside"),
        .antialias = node.flag("antialias"),
        .extrapolation = node.real("extrapolation_value", 0)};
    const std::string policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    const auto is_given = [&](i64 position) { return node.has_input(position) && node.input(position)->count() != 0; };
    std::vector<Axis> axes = axes_of(node);
    if (is_given(3)) {
        node.builder().require(is_given(2) ? equal(node.input(2)->count(), 0) : 1,
                               "it has both scales and sizes; give only one of them");
        set_sizes(node.builder(), axes, node.sizes(3), policy);
    } else if (is_given(2)) {
        set_scales(node.builder(), axes, reals_of(node, 2, length(axes), "scales"));
    } else {
        fail("it has neither scales nor sizes");
    }
    if (method.crops() && is_given(1)) {
        const Exprs bounds = reals_of(node, 1, 2 * length(axes), "numbers in roi");
        for (std::size_t position = 0; position < axes.size(); ++position) {
            axes[position].start = bounds[position];
            axes[position].end = bounds[axes.size() + position];
        }
    }
    resize(node, method, axes);
}

}  // namespace

Operators resize_operators() {
    return {
        {"Resize", 10, import_resize},
        {"Upsample", 1, import_upsample},
    };
}

}  // namespace ingot::onnx
