#include "passes/packing.h"

#include <array>

#include "ir/tiled_operations.h"
#include "kernels/blocking.h"

namespace ingot {
namespace {

using blocking::kPanelWidth;

constexpr i64 kMostRepeats = 64;

/// The offset of each point of the axes `[first, last)`, in order.
std::vector<i64> offsets_over(const std::vector<i64>& extents, const std::vector<i64>& strides, i64 first, i64 last) {
    std::vector<i64> offsets{0};
    for (i64 axis = first; axis < last; ++axis) {
        std::vector<i64> finer;
        for (const i64 offset : offsets) {
            for (i64 index = 0; index < extents[axis]; ++index) {
                finer.push_back(offset + (index * strides[axis]));
            }
        }
        offsets = std::move(finer);
    }
    return offsets;
}

Tensor pack_constant(const View& view, const std::vector<i64>& extents, i64 batch_rank, const Shape& packed_shape) {
    const Tensor& tensor = *constant_of(view.base);
    const std::vector<i64> strides = constants_of(view.strides).value();
    const std::vector<i64> steps = offsets_over(extents, strides, batch_rank, length(extents) - 1);
    std::vector<float> packed(product(packed_shape).value());
    float* line = packed.data();
    for (const i64 batch : offsets_over(extents, strides, 0, batch_rank)) {
        for (i64 column = 0; column < extents.back(); column += kPanelWidth) {
            const i64 start = view.offset.value() + batch + (column * strides.back());
            const i64 width = std::min(kPanelWidth, extents.back() - column);
            for (const i64 step : steps) {
                for (i64 lane = 0; lane < width; ++lane) {
                    line[lane] = tensor.at<float>(start + step + (lane * strides.back()));
                }
                line += kPanelWidth;
            }
        }
    }
    return Tensor::of(constants_of(packed_shape).value(), std::move(packed));
}

using FilterRow = std::array<double, 3>;

/// What each of Winograd's points weighs the three taps with, in the kernel's order of points.
std::vector<FilterRow> filter_transform(i64 tile) {
    std::vector<double> points{0};
    for (int pair = 0; pair < tile / 2; ++pair) {
        const double point = blocking::winograd_point(static_cast<int>(tile), pair);
        points.insert(points.end(), {point, -point});
    }
    std::vector<FilterRow> rows;
    for (const double point : points) {
        double scale = 1;
        for (const double other : points) {
            scale /= other == point ? 1 : point - other;
        }
        rows.push_back({scale, scale * point, scale * point * point});
    }
    rows.push_back({0, 0, 1});
    return rows;
}

double dot(const FilterRow& a, const FilterRow& b) { return (a[0] * b[0]) + (a[1] * b[1]) + (a[2] * b[2]); }

void transform_filter(const Tensor& weights, i64 position, const std::vector<FilterRow>& transform, float* out,
                      i64 point_stride) {
    std::array<FilterRow, 3> taps{};
    for (i64 tap = 0; tap < 9; ++tap) {
        taps[tap / 3][tap % 3] = weights.at<float>((position * 9) + tap);
    }
    for (const FilterRow& across : transform) {
        const FilterRow column = {dot(across, taps[0]), dot(across, taps[1]), dot(across, taps[2])};
        for (const FilterRow& down : transform) {
            *out = static_cast<float>(dot(down, column));
            out += point_stride;
        }
    }
}

}  // namespace

Value* pack_panels(Builder& builder, Value* matrices, i64 batch_rank) {
    const Size columns = matrices->dim(-1);
    Shape shape = matrices->shape();
    shape.back() = kPanelWidth;
    shape.insert(shape.begin() + batch_rank, ceil_div(columns, kPanelWidth));

    View view = view_of(matrices);
    view.base = without_reshapes(view.base);
    const std::optional<std::vector<i64>> extents = constants_of(matrices->shape());
    // A view that repeats its constant could be far larger than the file.
    if (constant_of(view.base) != nullptr && provably_at_most(matrices->count(), view.base->count() * kMostRepeats) &&
        extents && constants_of(view.strides) && view.offset.is_constant()) {
        return builder.constant(pack_constant(view, *extents, batch_rank, shape));
    }
    return builder.map(shape, [&](Shape at) {
        at.back() += at[batch_rank] * kPanelWidth;
        at.erase(at.begin() + batch_rank);
        return guard(holds(less(at.back(), columns)), load(matrices, at), literal(DType::kF32, 0));
    });
}

Value* pack_narrow_groups(Builder& builder, const Tensor& weights) {
    using blocking::kRing;
    const i64 filters = weights.shape()[0];
    const i64 width = weights.shape()[1];
    const i64 taps = weights.count() / filters / width;
    std::vector<float> turned;
    for (i64 turns_left = width - 1; turns_left >= 0; --turns_left) {
        for (i64 tap = 0; tap < taps; ++tap) {
            for (i64 lane = 0; lane < filters; ++lane) {
                // Where the lane's sum will have come to after the remaining turns.
                const i64 filter = (lane - (lane % kRing) + ((lane + turns_left) % kRing)) ^ (turns_left & kRing);
                turned.push_back(weights.at<float>((((filter * width) + (lane % width)) * taps) + tap));
            }
        }
    }
    return pack_panels(builder, builder.constant(Tensor::of({width * taps, filters}, std::move(turned))), 0);
}

Value* pack_winograd(Builder& builder, const Tensor& weights, i64 tile) {
    const i64 filters = weights.shape()[0];
    const i64 channels = weights.shape()[1];
    const i64 group = column_group(filters);
    const i64 points = (tile + 2) * (tile + 2);
    const i64 padded = round_up(filters, kPanelWidth).value();
    const std::vector<FilterRow> transform = filter_transform(tile);
    std::vector<float> packed(padded * channels * points);
    for (i64 panel = 0; panel < filters; panel += kPanelWidth) {
        const i64 first = panel / group * group;
        const i64 point_stride = std::min(group, padded - first) * channels;
        float* lines = packed.data() + (((first * points) + panel - first) * channels);
        for (i64 channel = 0; channel < channels; ++channel) {
            for (i64 lane = 0; lane < std::min(kPanelWidth, filters - panel); ++lane) {
                transform_filter(weights, ((panel + lane) * channels) + channel, transform,
                                 lines + (channel * kPanelWidth) + lane, point_stride);
            }
        }
    }
    const i64 count = length(packed);
    return builder.constant(Tensor::of({count}, std::move(packed)));
}

}  // namespace ingot
