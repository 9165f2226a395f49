// The operators that OpenMMLab's exporters write, in the domain mmdeploy or, in older releases, mmcv.
#include <algorithm>
#include <array>
#include <cmath>

#include "ir/operations/linear.h"
#include "ir/operations/selection.h"
#include "onnx/common/axes.h"
#include "onnx/common/detection.h"
#include "onnx/common/elementwise.h"
#include "onnx/common/interpolation.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

/// The entry of `names` that an attribute numbers.
std::string numbered(NodeImport& node, const std::string& attribute, const std::vector<std::string>& names) {
    const i64 number = node.integer(attribute, 0);
    if (number < 0 || number >= length(names)) {
        fail("the attribute {} is {}, but must number one of {} from 0", in_quotes(attribute), number, join(names));
    }
    return names[number];
}

void import_grid_sampler(NodeImport& node) {
    const std::string mode = numbered(node, "interpolation_mode", {"linear", "nearest", "cubic"});
    const std::string padding = numbered(node, "padding_mode", {"zeros", "border", "reflection"});
    node.import_as("GridSample", 20, node.operands(),
                   {make_attribute("mode", mode), make_attribute("padding_mode", padding)});
}

void import_instance_normalization(NodeImport& node) { node.import_as("InstanceNormalization", 6, node.operands()); }

/// An attribute for the height and the width. One number serves both, and MMDeploy writes each of two pads twice.
std::vector<i64> pair_of(NodeImport& node, const std::string& name, i64 otherwise) {
    const Attribute* given = node.attribute(name, Attribute::Kind::kUndefined);
    const std::vector<i64> numbers = given != nullptr && !given->ints.empty() ? given->ints : std::vector{otherwise};
    if (numbers.size() > 2 && numbers != std::vector{numbers[0], numbers[0], numbers[2], numbers[2]}) {
        fail("the attribute {} is [{}], but needs one number for each of two axes", in_quotes(name), join(numbers));
    }
    return {numbers.front(), numbers.back()};
}

/// The operands are the images, the offsets, a mask if it is modulated, the weights and perhaps a bias.
template <bool Modulated>
void import_deform_conv(NodeImport& node) {
    constexpr i64 kWeights = Modulated ? 3 : 2;
    node.ignore("bias", "im2col_step");
    const std::vector<i64> pads = pair_of(node, "padding", 0);
    const i64 offset_groups =
        node.integer("deform_groups", node.integer("deformable_groups", node.integer("deformable_group", 1)));
    node.import_as("DeformConv", 19,
                   {node.binding(0), node.binding(kWeights), node.binding(1),
                    node.has_input(kWeights + 1) ? node.binding(kWeights + 1) : Binding(),
                    Modulated ? node.binding(2) : Binding()},
                   {make_attribute("strides", pair_of(node, "stride", 1)),
                    make_attribute("dilations", pair_of(node, "dilation", 1)),
                    make_attribute("pads", std::vector{pads[0], pads[1], pads[0], pads[1]}),
                    make_attribute("group", node.integer("groups", node.integer("group", 1))),
                    make_attribute("offset_group", offset_groups)});
}

/// The two pixels around `place` on an axis. Those off the axis count as zero.
Taps taps_around(const Expr& place, const Expr& extent) {
    Taps taps;
    for (const int step : {0, 1}) {
        const Expr pixel = floor(place) + step;
        const Expr is_inside = at_most(0, pixel) & less(pixel, cast(place.dtype(), extent));
        taps.push_back({select(is_inside, cast(DType::kI64, pixel), Size(-1)), linear_weight(pixel - place), true});
    }
    return taps;
}

/// One axis of a region of RoiAlign.
struct RegionAxis {
    Expr start;
    Expr bin;
    Expr samples;  // in each bin

    RegionAxis(const PoolRegions& pool, const Size& region, i64 column, i64 bins) {
        const auto corner = [&](i64 at) { return load(pool.regions, Shape{region, at}) * pool.scale; };
        const Expr side = corner(column + 2) - corner(column);
        start = corner(column) - (pool.aligned ? 0.5 : 0);
        bin = (pool.aligned ? side : maximum(side, 1)) / bins;
        samples = pool.sampling_ratio > 0 ? like(bin, static_cast<double>(pool.sampling_ratio))
                                          : apply(Function::kCeil, {bin});
    }

    Taps taps(const Size& at, const Size& sample, const Size& extent) const {
        const DType dtype = start.dtype();
        const Expr place = start + size_as(dtype, at) * bin + (size_as(dtype, sample) + 0.5) * bin / samples;
        const Expr is_near = at_most(-1, place) & at_most(place, size_as(dtype, extent));
        return taps_around(select(is_near, minimum(maximum(place, 0), size_as(dtype, extent - 1)), like(place, -2)),
                           extent);
    }
};

/// Unlike the mode "max" of ONNX's RoiAlign, this compares the samples once they are interpolated.
Value* largest_samples(Builder& builder, const PoolRegions& pool, const Shape& shape) {
    constexpr double kMostSamples = 4096;
    const auto axes_of = [&](const Size& region) {
        return std::array{RegionAxis(pool, region, 2, shape[1].value()), RegionAxis(pool, region, 1, shape[2].value())};
    };
    Value* most = builder.reduce(Reduction::kMax, {2}, {shape[0]}, [&](const Shape& at, const Shape& region) {
        const Expr samples = select(holds(at[0]), axes_of(region[0])[1].samples, axes_of(region[0])[0].samples);
        return select(at_most(samples, kMostSamples), cast(DType::kI64, maximum(samples, 0)),
                      Size(static_cast<i64>(kMostSamples) + 1));
    });
    Shape extents = builder.read_sizes(most);
    for (Size& extent : extents) {
        builder.require(at_most(extent, static_cast<i64>(kMostSamples)), "a region is not finite, or far too large");
        extent = clamp(extent, 1, kLargestExtent);
    }
    return builder.reduce(Reduction::kMax, shape, extents, [&](const Shape& at, const Shape& sample) {
        const auto [down, across] = axes_of(at[0]);
        const Expr image = cast(DType::kI64, load(pool.regions, Shape{at[0], 0}));
        const Expr value =
            with_checked_index(image, pool.images->dim(0), [&, down = down, across = across](const Expr& checked) {
                return blend(
                    {down.taps(at[1], sample[0], pool.images->dim(1)),
                     across.taps(at[2], sample[1], pool.images->dim(2))},
                    [&](const Exprs& place) { return load(pool.images, {checked, place[0], place[1], at[3]}); });
            });
        const DType dtype = value.dtype();
        const Expr counts =
            less(size_as(dtype, sample[0]), down.samples) & less(size_as(dtype, sample[1]), across.samples);
        return select(counts, value,
                      select(less(0, minimum(down.samples, across.samples)), like(value, -kInfinite), like(value, 0)));
    });
}

/// What MMCV's kinds of RoiAlign have in common.
struct RegionPooling {
    i64 rows;
    i64 columns;
    i64 sampling_ratio;
    bool aligned;
    bool largest;

    RegionPooling(NodeImport& node, bool takes_largest)
        : rows(node.integer("output_height")),
          columns(node.integer("output_width")),
          sampling_ratio(std::max<i64>(node.integer("sampling_ratio", 0), 0)),
          aligned(node.flag("aligned", true)),
          largest(takes_largest) {}

    /// Channels last.
    Value* pooled(Builder& builder, Value* images, Value* regions, double scale) const {
        PoolRegions pool;
        pool.images = to_channels_last(builder, images);
        pool.regions = builder.cast(regions, images->dtype());
        pool.scale = scale;
        pool.sampling_ratio = sampling_ratio;
        pool.aligned = aligned;
        Value* means = pool_regions(builder, pool, rows, columns);
        return largest ? largest_samples(builder, pool, means->shape()) : means;
    }
};

void import_roi_align(NodeImport& node) {
    const RegionPooling pooling(node, node.choice("mode", {"avg", "max"}) == "max");
    Value* pooled = pooling.pooled(node.builder(), real_input(node, 0, 4, 4), real_input(node, 1, 2, 2),
                                   node.real("spatial_scale", 1));
    node.set_output(to_channels_first(node.builder(), pooled));
}

/// Each level serves regions twice as large as the one before.
Value* levels_of(Builder& builder, Value* regions, double finest, i64 count) {
    return builder.map({regions->dim(0)}, [&](const Shape& at) {
        const auto side = [&](i64 first) {
            return load(regions, Shape{at[0], first + 2}) - load(regions, Shape{at[0], first});
        };
        const Expr size = sqrt(side(1) * side(2)) / finest + 1e-6;
        Expr level = Size(0);
        for (i64 next = 1; next < count; ++next) {
            level = level + cast(DType::kI64, at_most(std::exp2(next), size));
        }
        return level;
    });
}

/// The regions at `positions`, grown about their centres if `factor` is positive.
Value* regions_at(Builder& builder, Value* regions, Value* positions, double factor) {
    return builder.map({positions->dim(0), 5}, [&](const Shape& at) {
        const auto entry = [&](const Size& column) { return load(regions, {load(positions, Shape{at[0]}), column}); };
        const Size first = 2 - floor_mod(at[1], 2);
        const Expr centre = (entry(first) + entry(first + 2)) * 0.5;
        const Expr reach = (entry(first + 2) - entry(first) + 1) * (factor / 2) - 0.5;
        return select(holds(factor > 0 ? less(0, at[1]) : 0),
                      select(holds(less(at[1], 3)), centre - reach, centre + reach), entry(at[1]));
    });
}

void import_multi_level_roi_align(NodeImport& node) {
    Builder& builder = node.builder();
    const RegionPooling pooling(node, node.integer("pool_mode", 1) == 0);
    Value* regions = real_input(node, 0, 2, 2);
    builder.require(equal(regions->dim(1), 5), "a region needs 5 numbers, not {}", {regions->dim(1)});
    const Attribute* strides = node.attribute("featmap_strides", Attribute::Kind::kFloats);
    const i64 count = node.input_count() - 1;
    if (count < 1 || strides == nullptr || length(strides->floats) != count) {
        fail("it needs feature maps, and a number in 'featmap_strides' for each");
    }
    Value* levels = levels_of(builder, regions, static_cast<double>(node.integer("finest_scale", 56)), count);
    Values members;
    Values pooled;
    for (i64 level = 0; level < count; ++level) {
        Value* flags = builder.each(levels, [&](const Expr& x) { return equal(x, level); });
        Value* own = regions_at(builder, regions, members.emplace_back(positions_of(builder, flags)),
                                node.real("roi_scale_factor", -1));
        pooled.push_back(
            pooling.pooled(builder, real_input(node, level + 1, 4, 4), own, 1.0F / strides->floats[level]));
    }
    Value* order = builder.concat(members, 0);
    const Shape rank = indices_of(order->shape());
    Value* places = builder.scatter(builder.map(levels->shape(), Size(0)), order->shape(), load(order, rank), rank[0]);
    Value* by_level = builder.concat(pooled, 0);
    Value* result = builder.map(joined({levels->shape(), part_of(by_level->shape(), 1)}), [&](const Shape& at) {
        return load(by_level, {load(places, Shape{at[0]}), at[1], at[2], at[3]});
    });
    node.set_output(to_channels_first(builder, result));
}

/// For ONNX Runtime it takes one list of boxes and gives the survivors' positions. For TensorRT it is ONNX's own
/// operator, with attributes for the limits.
void import_non_max_suppression(NodeImport& node) {
    Builder& builder = node.builder();
    Value* boxes = real_input(node, 0, 2, 3);
    const auto real = [&](const char* name) {
        return node.has_attribute(name) ? Binding{.value = builder.scalar(literal(DType::kF32, node.real(name)))}
                                        : Binding();
    };
    const auto with_offset = [&](Value* batch) {
        return node.flag("offset") ? with_last_pixel(builder, batch) : batch;
    };
    if (boxes->rank() == 3) {
        const i64 limit = node.integer("max_output_boxes_per_class", 0);
        node.import_as("NonMaxSuppression", 11,
                       {{.value = with_offset(boxes)},
                        node.binding(1),
                        {.value = builder.sizes({limit > 0 ? limit : kLargestExtent}), .type = ElementType::kInt64},
                        real("iou_threshold"),
                        real("score_threshold")});
        return;
    }
    builder.require(equal(boxes->dim(1), 4), "a box needs 4 numbers, not {}", {boxes->dim(1)});
    const Size count =
        builder.require_equal(boxes->dim(0), node.input(1, 1, 1)->dim(0), "the numbers of boxes and of scores");
    Suppress suppress;
    suppress.boxes = with_offset(builder.reshape(boxes, {1, count, 4}));
    suppress.scores = builder.reshape(builder.cast(node.input(1), boxes->dtype()), {1, 1, count});
    suppress.overlap_threshold = literal(boxes->dtype(), node.real("iou_threshold"));
    Value* kept = builder.reshape(builder.add(suppress, {DType::kI64, {1, 1, count}}), {count});
    Value* positions = positions_of(builder, builder.each(kept, [](const Expr& x) { return at_most(0, x); }));
    node.set_output(builder.slice(kept, 0, 0, positions->dim(0)));
}

/// The largest of each pixel and all that lie beyond it, as seen from one side.
void import_corner_pool(NodeImport& node) {
    Value* images = node.input(0, 4, 4);
    const std::string side = numbered(node, "mode", {"top", "bottom", "left", "right"});
    const i64 axis = side == "top" || side == "bottom" ? 2 : 3;
    const auto element = [&](Shape at, const Shape& other) {
        at[axis] = side == "top" || side == "left" ? max(at[axis], other[0]) : min(at[axis], other[0]);
        return load(images, at);
    };
    node.set_output(node.builder().reduce(Reduction::kMax, images->shape(), {images->dim(axis)}, element));
}

/// The last axis of the indices picks along that axis of the data. The axes before it are shared.
void import_gather_top_k(NodeImport& node) {
    Binding indices = node.binding(1);
    const i64 shared = node.input(1, 1)->rank() - 1;
    indices.value = node.builder().reshape(indices.value, joined({indices.value->shape(), {1}}));
    node.import_as("GatherND", 12, {node.binding(0), indices}, {make_attribute("batch_dims", shared)});
}

/// The base anchors, moved to each cell of a grid whose sides are the lengths of the other two operands.
void import_grid_priors(NodeImport& node) {
    Builder& builder = node.builder();
    Value* anchors = real_input(node, 0, 2, 2);
    builder.require(equal(anchors->dim(1), 4), "an anchor needs 4 numbers, not {}", {anchors->dim(1)});
    const Shape cells{node.input(1, 1)->dim(0), node.input(2, 1)->dim(0), anchors->dim(0)};
    Value* moved = builder.map(joined({cells, {4}}), [&](const Shape& at) {
        const Size shift =
            select(equal(floor_mod(at[3], 2), 0), at[1] * node.integer("stride_w"), at[0] * node.integer("stride_h"));
        return load(anchors, Shape{at[2], at[3]}) + size_as(anchors->dtype(), shift);
    });
    node.set_output(builder.reshape(moved, {product(cells), 4}));
}

/// Each query sums bilinear samples from a few places on each level of a pyramid, whose pixels lie in one list.
void import_deformable_attention(NodeImport& node) {
    Builder& builder = node.builder();
    node.ignore("im2col_step");
    Value* values = real_input(node, 0, 4, 4);                                 // [batch, pixels, heads, channels]
    Value* sides = builder.cast(integer_input(node, 1, 2, 2), DType::kI64);    // [levels, 2], the height first
    Value* starts = builder.cast(integer_input(node, 2, 1, 1), DType::kI64);   // [levels]
    Value* places = builder.cast(real_input(node, 3, 6, 6), values->dtype());  // as the weights, and then x and y
    Value* weights =
        builder.cast(real_input(node, 4, 5, 5), values->dtype());  // [batch, queries, heads, levels, points]
    const Shape& points = weights->shape();
    const Shape given = joined({places->shape(), sides->shape(), {starts->dim(0), values->dim(0), values->dim(2)}});
    const Shape wanted = joined({points, {2, points[3], 2, points[3], points[0], points[2]}});
    for (std::size_t position = 0; position < given.size(); ++position) {
        builder.require_equal(given[position], wanted[position], "the sizes that its operands must share");
    }
    const Shape shape = joined({part_of(points, 0, 3), {values->dim(3)}});
    Value* sums = builder.reduce(Reduction::kSum, shape, part_of(points, 3), [&](const Shape& at, const Shape& point) {
        const Shape own = joined({part_of(at, 0, 3), point});
        const auto side = [&](i64 axis) { return load(sides, Shape{point[0], axis}); };
        const auto taps = [&](i64 axis) {
            return taps_around(load(places, joined({own, {1 - axis}})) * cast(values->dtype(), side(axis)) - 0.5,
                               side(axis));
        };
        const auto element = [&](const Exprs& pixel) {
            return with_checked_index(
                load(starts, Shape{point[0]}) + pixel[0] * side(1) + pixel[1], values->dim(1),
                [&](const Expr& checked) { return load(values, {at[0], checked, at[2], at[3]}); });
        };
        return blend({taps(0), taps(1)}, element) * load(weights, own);
    });
    node.set_output(builder.reshape(sums, {shape[0], shape[1], shape[2] * shape[3]}));
}

}  // namespace

Operators mmdeploy_operators() {
    return {
        {"*::GatherTopk", 0, import_gather_top_k},
        {"*::GridPriorsTRT", 0, import_grid_priors},
        {"*::grid_sampler", 0, import_grid_sampler},
        {"*::MMCVCornerPool", 0, import_corner_pool},
        {"*::MMCVDeformConv2d", 0, import_deform_conv<false>},
        {"*::MMCVInstanceNormalization", 0, import_instance_normalization},
        {"*::MMCVModulatedDeformConv2d", 0, import_deform_conv<true>},
        {"*::MMCVMultiLevelRoiAlign", 0, import_multi_level_roi_align},
        {"*::MMCVMultiScaleDeformableAttention", 0, import_deformable_attention},
        {"*::MMCVRoiAlign", 0, import_roi_align},
        {"*::TRTInstanceNormalization", 0, import_instance_normalization},
        {"mmcv::NonMaxSuppression", 0, import_non_max_suppression},
    };
}

}  // namespace ingot::onnx
