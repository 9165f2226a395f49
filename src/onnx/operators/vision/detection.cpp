// Operators on boxes.
#include "onnx/common/detection.h"

#include "ir/operations/linear.h"
#include "ir/operations/selection.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

Value* float_input(const NodeImport& node, i64 position, i64 rank) {
    Value* value = node.input(position, rank, rank);
    if (!is_float(value->dtype())) {
        fail("input {} must hold floats, not {}; cast it", position, value->dtype());
    }
    return value;
}

/// The most scores above `threshold` that one class of one image has.
Size most_candidates(Builder& builder, Value* scores, const Expr& threshold) {
    const Size& count = scores->dim(2);
    builder.require(at_most(count, std::numeric_limits<i32>::max()), "{} boxes are too many", {count});
    const Shape rows{scores->dim(0), scores->dim(1)};
    Value* passed = builder.reduce(Reduction::kSum, rows, {count}, [&](const Shape& at, const Shape& box) {
        return cast(DType::kI32, less(threshold, load(scores, joined({at, box}))));
    });
    Value* most =
        builder.reduce(Reduction::kMax, {}, rows, [&](const Shape&, const Shape& row) { return load(passed, row); });
    return clamp(builder.read_size(cast(DType::kI64, load(most, Shape{}))), 0, count);
}

void import_non_max_suppression(NodeImport& node) {
    Builder& builder = node.builder();
    Value* boxes = float_input(node, 0, 3);
    const DType dtype = boxes->dtype();
    Suppress suppress;
    suppress.scores = builder.cast(float_input(node, 1, 3), dtype);
    const Shape& shape = suppress.scores->shape();
    builder.require(equal(boxes->dim(2), 4), "a box needs 4 numbers, not {}", {boxes->dim(2)});
    builder.require_equal(boxes->dim(0), shape[0], "the batch sizes of the boxes and the scores");
    builder.require_equal(boxes->dim(1), shape[2], "the numbers of boxes and of scores");
    suppress.boxes = ordered_corners(builder, boxes, node.flag("center_point_box"));

    const auto is_given = [&](i64 position) { return node.has_input(position) && node.input(position)->count() != 0; };
    const Size wanted = is_given(2) ? node.size(2) : 0;
    Size limit = clamp(wanted, 0, shape[2]);
    const Expr overlap = is_given(3) ? cast(dtype, node.scalar(3)) : literal(dtype, 0);
    const Expr is_share = at_most(0, overlap) & at_most(overlap, 1);
    builder.require(builder.read_size(is_share), "iou_threshold must be between 0 and 1");
    suppress.overlap_threshold = overlap;
    suppress.score_threshold = is_given(4) ? cast(dtype, node.scalar(4)) : Expr();
    // The room for the result follows the limit, which exporters often leave open.
    constexpr i64 kSmallLimit = 1024;
    if (suppress.score_threshold && shape[0] * shape[1] != 1 && !provably_at_most(limit, kSmallLimit)) {
        limit = min(limit, most_candidates(builder, suppress.scores, suppress.score_threshold));
    }

    const Type type{.dtype = DType::kI64, .shape = {shape[0], shape[1], limit}};
    Value* kept = builder.reshape(builder.add(suppress, type), {product(type.shape)});
    Value* positions =
        positions_of(builder, builder.map(kept->shape(), [&](const Shape& at) { return at_most(0, load(kept, at)); }));
    node.set_output(builder.map({positions->dim(0), 3}, [&](const Shape& at) {
        const Expr position = load(positions, Shape{at[0]});
        const Expr row = position / Expr(limit);
        const Expr image = row / Expr(shape[1]);
        return select(holds(equal(at[1], 2)), load(kept, {position}),
                      select(holds(equal(at[1], 0)), image, row - image * Expr(shape[1])));
    }));
}

void pool_input(NodeImport& node, PoolRegions pool, i64 rows, i64 columns) {
    Builder& builder = node.builder();
    pool.images = to_channels_last(builder, float_input(node, 0, 4));
    pool.scale = node.real("spatial_scale", 1);
    node.set_output(to_channels_first(builder, pool_regions(builder, pool, rows, columns)));
}

void import_roi_align(NodeImport& node) {
    using Method = PoolRegions::Method;
    Builder& builder = node.builder();
    Value* boxes = float_input(node, 1, 2);
    Value* images = node.input(2, 1, 1);
    builder.require(equal(boxes->dim(1), 4), "a region needs 4 numbers, not {}", {boxes->dim(1)});
    const Size count = builder.require_equal(boxes->dim(0), images->dim(0), "the numbers of regions and batch indices");
    PoolRegions pool;
    pool.regions = builder.map({count, 5}, [&](const Shape& at) {
        return select(holds(equal(at[1], 0)), cast(boxes->dtype(), load(images, Shape{at[0]})),
                      load(boxes, Shape{at[0], max(at[1] - 1, 0)}));
    });
    pool.method = node.choice("mode", {"avg", "max"}) == "avg" ? Method::kMeanOfSamples : Method::kLargestSampleTerm;
    pool.sampling_ratio = std::max<i64>(node.integer("sampling_ratio", 0), 0);
    pool.aligned = node.opset() >= 16 &&
                   node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel";
    const i64 rows = node.integer("output_height", 1);
    pool_input(node, pool, rows, node.integer("output_width", 1));
}

void import_max_roi_pool(NodeImport& node) {
    PoolRegions pool;
    pool.method = PoolRegions::Method::kLargestPixel;
    pool.regions = float_input(node, 1, 2);
    const std::vector<i64> bins = node.integers("pooled_shape");
    if (bins.size() != 2) {
        fail("pooled_shape needs 2 sizes, not {}", bins.size());
    }
    pool_input(node, pool, bins[0], bins[1]);
}

}  // namespace

Value* ordered_corners(Builder& builder, Value* boxes, bool centred) {
    return builder.map(boxes->shape(), [&](const Shape& at) {
        const Size axis = floor_mod(at[2], 2);
        const Expr first = load(boxes, Shape{at[0], at[1], axis});
        const Expr second = load(boxes, Shape{at[0], at[1], axis + 2});
        return select(holds(less(at[2], 2)), centred ? first - second / 2 : minimum(first, second),
                      centred ? first + second / 2 : maximum(first, second));
    });
}

Value* with_last_pixel(Builder& builder, Value* boxes) {
    return builder.map(boxes->shape(),
                       [&](const Shape& at) { return load(boxes, at) + size_as(boxes->dtype(), at_most(2, at[2])); });
}

Value* pool_regions(Builder& builder, PoolRegions pool, i64 rows, i64 columns) {
    constexpr i64 kMostBins = i64{1} << 20;
    if (std::min(rows, columns) < 1 || std::max(rows, columns) > kMostBins) {
        fail("a region cannot be pooled into {} by {} bins", rows, columns);
    }
    builder.require(equal(pool.regions->dim(1), 5), "a region needs 5 numbers, not {}", {pool.regions->dim(1)});
    pool.regions = builder.cast(pool.regions, pool.images->dtype());
    return builder.add(pool, {pool.images->dtype(), {pool.regions->dim(0), rows, columns, pool.images->dim(3)}});
}

Operators detection_operators() {
    return {
        {"MaxRoiPool", 1, import_max_roi_pool},
        {"NonMaxSuppression", 10, import_non_max_suppression},
        {"RoiAlign", 10, import_roi_align},
    };
}

}  // namespace ingot::onnx
