// Operators that read or write images at computed places.
#include <algorithm>

#include "ir/operations/linear.h"
#include "onnx/common/axes.h"
#include "onnx/common/interpolation.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

constexpr i64 kMostSpatialAxes = 4;  // the taps of one element are written out, and multiply with each axis

/// `images [batch, spatial..., channels]` at a place.
Expr pixel_at(Value* images, const Size& image, const Exprs& place, const Size& channel) {
    return load(images, joined<Exprs>({{image}, place, {channel}}));
}

/// One axis of the images that GridSample reads.
struct GridAxis {
    Size extent;
    bool align_corners = false;
    std::string mode;
    std::string padding;

    Expr reflected(const Expr& x) const {
        const double low = align_corners ? 0 : -0.5;
        const Expr span = size_as(x.dtype(), align_corners ? extent - 1 : extent);
        const Expr distance = abs(x - low);
        const Expr rest = distance - floor(distance / (span * 2)) * (span * 2);
        return select(less(0, span), minimum(rest, span * 2 - rest) + low, literal(x.dtype(), 0));
    }

    Expr index_of(const Expr& pixel) const {
        if (padding == "zeros") {
            return index_or_miss(pixel, extent);
        }
        return clamped_index(padding == "border" ? pixel : apply(Function::kRound, {reflected(pixel)}), extent);
    }

    i64 tap_count() const { return mode == "nearest" ? 1 : (mode.ends_with("cubic") ? 4 : 2); }

    /// `place` runs from -1 to 1.
    Tap tap(const Expr& place, const Size& number) const {
        const DType dtype = place.dtype();
        const Expr last = size_as(dtype, extent - 1);
        Expr x = align_corners ? (place + 1) / 2 * last : ((place + 1) * size_as(dtype, extent) - 1) / 2;
        if (mode == "nearest") {
            return {.index = index_of(apply(Function::kRound, {x})), .may_miss = padding == "zeros"};
        }
        if (padding == "border") {
            // Far outside, every tap is the border's pixel; the bounds only keep an infinity from becoming NaN.
            x = minimum(maximum(x, -2), last + 2);
        }
        const Expr pixel = floor(x) + size_as(dtype, number + 1 - tap_count() / 2);
        return {.index = index_of(pixel),
                .weight = tap_count() == 4 ? cubic_weight(pixel - x, -0.75) : linear_weight(pixel - x),
                .may_miss = padding == "zeros"};
    }
};

void import_grid_sample(NodeImport& node) {
    Builder& builder = node.builder();
    Value* source = node.input(0, 3, kMostSpatialAxes + 2);
    const i64 axes = source->rank() - 2;
    Value* grid = node.input(1, source->rank(), source->rank());
    builder.require(equal(grid->dim(-1), axes), "the grid's last axis must have size {}, not {}",
                    {axes, grid->dim(-1)});
    Shape points = part_of(grid->shape(), 0, axes + 1);
    points[0] = builder.require_equal(source->dim(0), grid->dim(0), "the batch sizes of the images and the grid");
    GridAxis along{.align_corners = node.flag("align_corners"),
                   .mode = node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"}),
                   .padding = node.choice("padding_mode", {"zeros", "border", "reflection"})};
    const DType dtype = interpolation_type(source->dtype());
    const bool nearest = along.mode == "nearest";

    std::vector<TapTable> tables;
    for (i64 axis = 0; axis < axes; ++axis) {
        along.extent = source->dim(axis + 2);
        builder.require(either(less(0, along.extent), equal(product(points), 0)), "an empty image cannot be sampled");
        tables.emplace_back(builder, points, along.tap_count(), [&](const Shape& at, const Size& number) {
            const Expr place = load(grid, joined({at, {axes - 1 - axis}}));
            return along.tap(cast(nearest ? interpolation_type(place.dtype()) : dtype, place), number);
        });
    }
    Value* images = to_channels_last(builder, nearest ? source : builder.cast(source, dtype));
    Value* sampled = builder.map(joined({points, {source->dim(1)}}), [&](const Shape& at) {
        const std::vector<Taps> taps =
            mapped(tables, [&](const TapTable& table) { return table.at(part_of(at, 0, axes + 1)); });
        return cast(source->dtype(),
                    blend(taps, [&](const Exprs& place) { return pixel_at(images, at[0], place, at.back()); }));
    });
    node.set_output(to_channels_first(builder, sampled));
}

void import_affine_grid(NodeImport& node) {
    Builder& builder = node.builder();
    Value* theta = node.input(0, 3, 3);
    const Shape size = node.sizes(1);
    const i64 axes = length(size) - 2;
    if (axes != 2 && axes != 3) {
        fail("size must have 4 or 5 elements, not {}", size.size());
    }
    builder.require(both(equal(theta->dim(1), axes), equal(theta->dim(2), axes + 1)),
                    "each matrix must be {} by {}, not {} by {}", {axes, axes + 1, theta->dim(1), theta->dim(2)});
    builder.require_equal(size[0], theta->dim(0), "the batch sizes of theta and size");
    Shape shape{theta->dim(0)};
    for (i64 axis = 0; axis < axes; ++axis) {
        shape.push_back(builder.require_extent(size[axis + 2], "a side of the grid"));
    }
    const bool align_corners = node.flag("align_corners");
    node.set_output(builder.map(joined({shape, {axes}}), [&](const Shape& at) {
        Expr total = cast(DType::kF64, load(theta, Shape{at[0], at.back(), axes}));
        for (i64 axis = 1; axis <= axes; ++axis) {
            const Size steps = align_corners ? max(shape[axis] - 1, 1) : shape[axis];
            const Expr place =
                size_as(DType::kF64, at[axis] * 2 + (align_corners ? 0 : 1) - steps) / size_as(DType::kF64, steps);
            total = total + cast(DType::kF64, load(theta, Shape{at[0], at.back(), axes - axis})) * place;
        }
        return cast(theta->dtype(), total);
    }));
}

/// The strides, dilations and pads of a node with `axes` spatial axes.
struct Sliding {
    std::vector<i64> strides;
    std::vector<i64> dilations;
    std::vector<i64> pads;

    Sliding(NodeImport& node, i64 axes)
        : strides(read(node, "strides", axes, 1)),
          dilations(read(node, "dilations", axes, 1)),
          pads(read(node, "pads", 2 * axes, 0)) {}

    /// The number of places that a window of `taps` has along an axis.
    Size places(i64 axis, const Size& extent, const Size& taps) const {
        const Size padded = extent + pads[axis] + pads[axis + length(strides)];
        return floor_div(padded - (taps - 1) * dilations[axis] - 1, strides[axis]) + 1;
    }

private:
    static std::vector<i64> read(NodeImport& node, const std::string& name, i64 count, i64 least) {
        std::vector<i64> numbers = node.integers(name, std::vector<i64>(count, least));
        if (length(numbers) != count || std::ranges::min(numbers) < least) {
            fail("{} must be {} numbers of at least {}", name, count, least);
        }
        return numbers;
    }
};

/// What each tap of DeformConv reads, as `[batch, places..., taps, offset groups, channels of one]`.
Value* deformed_patches(NodeImport& node, const Shape& window) {
    Builder& builder = node.builder();
    const i64 axes = length(window);
    Value* images = to_channels_last(builder, node.input(0));
    Value* offsets = node.input(2, axes + 2, axes + 2);
    Value* mask = node.has_input(4) ? node.input(4, axes + 2, axes + 2) : nullptr;
    const Sliding sliding(node, axes);
    const i64 groups = node.integer("offset_group", 1);
    const Size channels = floor_div(images->dim(-1), groups);
    const Size taps = product(window);
    builder.require(groups > 0 ? equal(channels * groups, images->dim(-1)) : 0,
                    "{} channels cannot be split into {} offset groups", {images->dim(-1), groups});
    Shape points{images->dim(0)};
    for (i64 axis = 0; axis < axes; ++axis) {
        points.push_back(builder.require_equal(sliding.places(axis, images->dim(axis + 1), window[axis]),
                                               offsets->dim(axis + 2), "the sizes of the result and the offsets"));
    }
    const auto require_shape = [&](const Value* operand, const Size& planes, const std::string& what) {
        const Shape wanted = joined({{points[0], planes}, part_of(points, 1, axes + 1)});
        for (i64 axis = 0; operand != nullptr && axis < operand->rank(); ++axis) {
            builder.require(equal(operand->dim(axis), wanted[axis]),
                            fmt::format("axis {} of {} must have size {{}}, not {{}}", axis, what),
                            {wanted[axis], operand->dim(axis)});
        }
    };
    require_shape(offsets, taps * groups * axes, "the offsets");
    require_shape(mask, taps * groups, "the mask");

    points = joined({points, {taps, groups}});
    std::vector<TapTable> tables;
    for (i64 axis = 0; axis < axes; ++axis) {
        tables.emplace_back(builder, points, 2, [&](const Shape& at, const Size& number) {
            const Size plane = at[axes + 2] * taps + at[axes + 1];
            const Shape place = part_of(at, 1, axes + 1);
            const Size regular = place[axis] * sliding.strides[axis] - sliding.pads[axis] +
                                 delinearize(at[axes + 1], window)[axis] * sliding.dilations[axis];
            const Expr x =
                size_as(images->dtype(), regular) + load(offsets, joined({{at[0], plane * axes + axis}, place}));
            const Expr pixel = floor(x) + size_as(x.dtype(), number);
            const Expr weight = linear_weight(pixel - x);
            const Shape in_mask = joined({{at[0], plane}, place});
            return Tap{index_or_miss(pixel, images->dim(axis + 1)),
                       mask != nullptr && axis == 0 ? weight * load(mask, in_mask) : weight, true};
        });
    }
    return builder.map(joined({points, {channels}}), [&](const Shape& at) {
        const std::vector<Taps> around =
            mapped(tables, [&](const TapTable& table) { return table.at(part_of(at, 0, axes + 3)); });
        const Size channel = at[axes + 2] * channels + at.back();
        return blend(around, [&](const Exprs& place) { return pixel_at(images, at[0], place, channel); });
    });
}

void import_deform_conv(NodeImport& node) {
    Builder& builder = node.builder();
    const Value* source = node.input(0, 3, kMostSpatialAxes + 2);
    const i64 axes = source->rank() - 2;
    Value* weights = node.input(1, axes + 2, axes + 2);
    const Shape window = part_of(weights->shape(), 2);
    node.ignore("kernel_shape");
    const i64 groups = node.integer("group", 1);
    const Size filters = floor_div(weights->dim(0), groups);
    const Size& channels = weights->dim(1);
    builder.require(groups > 0 ? equal(filters * groups, weights->dim(0)) : 0,
                    "{} filters cannot be split into {} groups", {weights->dim(0), groups});
    builder.require_equal(source->dim(1), channels * groups, "the channels of the input and of the weights");

    Value* patches = deformed_patches(node, window);
    const Shape places = part_of(patches->shape(), 0, axes + 1);
    const Size rows = product(places);
    const Size taps = product(window);
    Value* left = builder.transpose(builder.reshape(patches, {rows, taps, groups, channels}), {2, 0, 1, 3});
    Value* right = builder.transpose(builder.reshape(weights, {groups, filters, channels, taps}), {0, 3, 2, 1});
    const Shape batch = groups > 1 ? Shape{groups} : Shape{};
    Value* sums = matmul(builder, builder.reshape(left, joined({batch, {rows, taps * channels}})),
                         builder.reshape(right, joined({batch, {taps * channels, filters}})));
    sums = builder.transpose(builder.reshape(sums, {groups, rows, filters}), {1, 0, 2});
    sums = builder.reshape(sums, joined({places, {weights->dim(0)}}));
    if (node.has_input(3)) {
        builder.require_equal(node.input(3, 1, 1)->dim(0), weights->dim(0), "the numbers of biases and of filters");
        sums = builder.elementwise({sums, node.input(3)}, [](const Exprs& x) { return x[0] + x[1]; });
    }
    node.set_output(to_channels_first(builder, sums));
}

void import_col2im(NodeImport& node) {
    Builder& builder = node.builder();
    Value* columns = node.input(0, 3, 3);
    Shape image = node.sizes(1);
    Shape window = node.sizes(2, length(image));
    const i64 axes = length(image);
    if (axes == 0 || length(window) != axes) {
        fail("image_shape has {} sizes and block_shape has {}; they need one for each axis", axes, window.size());
    }
    const Sliding sliding(node, axes);
    Shape places;
    for (i64 axis = 0; axis < axes; ++axis) {
        image[axis] = builder.require_extent(image[axis], "a side of the image");
        window[axis] = builder.require_extent(window[axis], "a side of the block");
        places.push_back(builder.require_extent(sliding.places(axis, image[axis], window[axis]), "a count of blocks"));
    }
    const Size taps = product(window);
    const Size channels = floor_div(columns->dim(1), max(taps, 1));
    builder.require(equal(channels * taps, columns->dim(1)), "{} rows are not a multiple of the block's {} elements",
                    {columns->dim(1), taps});
    builder.require_equal(product(places), columns->dim(2), "the numbers of blocks in the image and in the input");
    const Shape shape = joined({{columns->dim(0), channels}, image});
    node.set_output(builder.reduce(Reduction::kSum, shape, window, [&](const Shape& at, const Shape& tap) {
        Shape block;
        Size inside = 1;
        for (i64 axis = 0; axis < axes; ++axis) {
            const Size start = at[axis + 2] + sliding.pads[axis] - tap[axis] * sliding.dilations[axis];
            block.push_back(floor_div(start, sliding.strides[axis]));
            inside = both(inside, equal(block.back() * sliding.strides[axis], start));
            inside = both(inside, both(at_most(0, start), less(block.back(), places[axis])));
        }
        const Shape indices{at[0], at[1] * taps + linearize(tap, window), linearize(block, places)};
        return guard(holds(inside), load(columns, indices), literal(columns->dtype(), 0));
    }));
}

}  // namespace

Operators sampling_operators() {
    return {
        {"AffineGrid", 20, import_affine_grid},
        {"Col2Im", 18, import_col2im},
        {"DeformConv", 19, import_deform_conv, "up to four spatial axes"},
        {"GridSample", 16, import_grid_sample, "up to four spatial axes"},
    };
}

}  // namespace ingot::onnx
