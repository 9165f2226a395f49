// A pool is a reduction over a window. It follows the layout of its input, as any reduction does.
#include <algorithm>
#include <ranges>

#include "onnx/common/convolution.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

using Elementwise = std::function<Expr(const Expr&)>;

Expr unchanged(const Expr& element) { return element; }

Shape read_taps(NodeImport& node, const Value* input) {
    const std::vector<i64> taps = node.integers("kernel_shape");
    if (length(taps) != input->rank() - 2) {
        fail("the attribute 'kernel_shape' has {} sizes, but the input has {} spatial axes", taps.size(),
             input->rank() - 2);
    }
    return {taps.begin(), taps.end()};
}

class Pool {
public:
    explicit Pool(NodeImport& node)
        : builder_(node.builder()),
          extents_(spatial_axes(node.input(0, 3))),
          taps_(read_taps(node, node.input(0))),
          geometry_(read_window(node, extents_, taps_, node.flag("ceil_mode") ? Fit::kRoundedUp : Fit::kAtLeastOnce)),
          input_(node.input(0)),
          shape_(input_->shape()) {
        std::ranges::copy(geometry_.output, shape_.begin() + 2);
    }

    const Shape& taps() const { return taps_; }

    Value* reduce(Reduction reduction, const Elementwise& term) const {
        if (!is_worth_separating()) {
            return reduce_along(axes(), input_, reduction, term);
        }
        Value* value = input_;
        for (const i64 axis : axes()) {
            value = reduce_along({axis}, value, reduction, axis == 0 ? term : unchanged);
        }
        return value;
    }

    Value* finish(Value* pooled, const std::function<Expr(const Expr&, const Shape&)>& function) const {
        return builder_.map(shape_, [&](const Shape& at) { return function(load(pooled, at), at); });
    }

    /// How many taps of the window at `at` fall on the data, or on the data and its padding.
    Size tap_count(const Shape& at, bool with_padding) const {
        Size count = 1;
        for (i64 axis = 0; axis < length(taps_); ++axis) {
            const Size start = position(axes(), at, Shape(taps_.size(), 0))[axis + 2];
            const Size end = extents_[axis] + (with_padding ? geometry_.end_pads[axis] : 0);
            const auto taps_before = [&](const Size& limit) {
                return clamp(ceil_div(limit - start, geometry_.window.dilations[axis]), 0, taps_[axis]);
            };
            count *= taps_before(end) - (with_padding ? 0 : taps_before(0));
        }
        return count;
    }

    /// For each window, the position of its first largest element in the whole channels-first input.
    Value* positions_of(Value* largest, bool column_major) const {
        Value* found = builder_.reduce(Reduction::kFirstMax, shape_, taps_, [&](const Shape& at, const Shape& tap) {
            const Shape source = position(axes(), at, tap);
            const Expr element = load(input_, source);
            const Expr wins = equal(element, load(largest, at)) | negation(equal(element, element));
            return cast(DType::kU8, guard(holds(is_inside(axes(), source)), wins, holds(0)));
        });
        return finish(found, [&](const Expr& winner, const Shape& at) {
            const Shape start = position(axes(), at, Shape(taps_.size(), 0));
            const Shape tap_strides = compact_strides(taps_);
            Expr offset = (at[0] * shape_[1] + at[1]) * product(extents_);
            for (i64 axis = 0; axis < length(taps_); ++axis) {
                const Expr tap = apply(Function::kRemainder, {winner / Expr(tap_strides[axis]), taps_[axis]});
                const Size stride =
                    product(column_major ? std::span(extents_).first(axis) : std::span(extents_).subspan(axis + 1));
                offset = offset + (Expr(start[axis + 2]) + tap * geometry_.window.dilations[axis]) * Expr(stride);
            }
            return offset;
        });
    }

private:
    std::vector<i64> axes() const { return axes_from(0, length(taps_)); }

    /// Whether a pass for each axis reads fewer elements than whole windows do.
    bool is_worth_separating() const {
        constexpr double kReadsOfAPass = 4;
        double reads = -kReadsOfAPass;
        double results = 1;  // of a pass, for each of the last one
        for (const i64 axis : std::views::reverse(axes())) {
            reads += (estimate(taps_[axis]) * results) + kReadsOfAPass;
            results *= estimate(extents_[axis]) / std::max(estimate(shape_[axis + 2]), 1.0);
        }
        return reads < estimate(product(taps_));
    }

    Value* reduce_along(const std::vector<i64>& axes, Value* value, Reduction reduction,
                        const Elementwise& term) const {
        Shape shape = value->shape();
        for (const i64 axis : axes) {
            shape[axis + 2] = shape_[axis + 2];
        }
        return builder_.reduce(reduction, shape, permuted(taps_, axes), [&](const Shape& at, const Shape& tap) {
            const Shape source = position(axes, at, tap);
            return guard(holds(is_inside(axes, source)), term(load(value, source)),
                         identity_of(reduction, value->dtype()));
        });
    }

    /// `tap` has an entry for each of `axes`.
    Shape position(const std::vector<i64>& axes, Shape at, const Shape& tap) const {
        const Window& window = geometry_.window;
        for (i64 number = 0; number < length(axes); ++number) {
            const i64 axis = axes[number];
            at[axis + 2] =
                at[axis + 2] * window.strides[axis] + tap[number] * window.dilations[axis] - window.pads[axis];
        }
        return at;
    }

    Size is_inside(const std::vector<i64>& axes, const Shape& source) const {
        Size inside = 1;
        for (const i64 axis : axes) {
            inside = both(inside, both(at_most(0, source[axis + 2]), less(source[axis + 2], extents_[axis])));
        }
        return inside;
    }

    Builder& builder_;
    Shape extents_;
    Shape taps_;
    WindowGeometry geometry_;
    Value* input_;
    Shape shape_;
};

/// `magnitude` to a positive power.
Expr raised(const Expr& magnitude, double power) {
    if (power == 1 || power == 2) {
        return power == 1 ? magnitude : magnitude * magnitude;
    }
    return power == 0.5 ? sqrt(magnitude) : cast(magnitude.dtype(), exp(log(cast(DType::kF64, magnitude)) * power));
}

double read_order(NodeImport& node) {
    const double order = node.opset() < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
    if (!(order > 0)) {
        fail("the attribute 'p' is {}, but must be above 0", order);
    }
    return order;
}

void import_max_pool(NodeImport& node) {
    const Pool pool(node);
    Value* largest = pool.reduce(Reduction::kMax, unchanged);
    node.set_output(largest);
    const bool column_major = node.flag("storage_order");
    if (node.wants_output(1)) {
        node.set_output(1, pool.positions_of(largest, column_major));
    }
}

void import_average_pool(NodeImport& node) {
    const Pool pool(node);
    const bool with_padding = node.flag("count_include_pad");
    // Before opset 19, ONNX Runtime counts as padding what a window overhangs of an input that is too small for it.
    const bool whole_windows = with_padding && node.opset() < 19 && !node.flag("ceil_mode");
    node.set_output(pool.finish(pool.reduce(Reduction::kSum, unchanged), [&](const Expr& sum, const Shape& at) {
        const Size count = whole_windows ? product(pool.taps()) : pool.tap_count(at, with_padding);
        return sum / size_as(sum.dtype(), max(count, 1));
    }));
}

void import_lp_pool(NodeImport& node) {
    const Pool pool(node);
    const double order = read_order(node);
    Value* sums = pool.reduce(Reduction::kSum, [&](const Expr& x) { return raised(abs(x), order); });
    node.set_output(pool.finish(sums, [&](const Expr& sum, const Shape&) { return raised(sum, 1 / order); }));
}

void pool_globally(NodeImport& node, Reduction reduction, const Elementwise& term, const Elementwise& finish) {
    Builder& builder = node.builder();
    Shape reduced(node.input(0, 2)->rank(), 1);
    reduced[0] = reduced[1] = 0;
    node.set_output(builder.each(builder.reduce_axes(reduction, builder.each(node.input(0), term), reduced), finish));
}

void import_global_average_pool(NodeImport& node) {
    pool_globally(node, Reduction::kSum, unchanged,
                  [&](const Expr& sum) { return sum / size_as(sum.dtype(), product(spatial_axes(node.input(0)))); });
}

void import_global_max_pool(NodeImport& node) { pool_globally(node, Reduction::kMax, unchanged, unchanged); }

void import_global_lp_pool(NodeImport& node) {
    const double order = read_order(node);
    pool_globally(
        node, Reduction::kSum, [&](const Expr& x) { return raised(abs(x), order); },
        [&](const Expr& sum) { return raised(sum, 1 / order); });
}

void import_max_unpool(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = node.input(0, 3);
    const i64 rank = input->rank() - 2;
    const Shape taps = read_taps(node, input);
    const std::vector<i64> strides = node.integers("strides", std::vector<i64>(rank, 1));
    const std::vector<i64> pads = node.integers("pads", std::vector<i64>(2 * rank, 0));
    Shape shape = node.has_input(2) ? node.sizes(2, input->rank()) : input->shape();
    if (length(strides) != rank || length(pads) != 2 * rank || length(shape) != input->rank()) {
        fail("its strides, pads and output shape do not fit an input with {} spatial axes", rank);
    }
    for (i64 axis = 0; axis < rank && !node.has_input(2); ++axis) {
        shape[axis + 2] = (shape[axis + 2] - 1) * strides[axis] + taps[axis] - pads[axis] - pads[axis + rank];
    }
    shape = builder.require_extents(shape, "a size of the result");
    Value* zeros = builder.map(shape, literal(input->dtype(), 0));
    const Shape points{
        builder.require_equal(input->count(), node.input(1)->count(), "the numbers of values and of indices")};
    const auto element = [&](Value* operand) { return load(builder.reshape(operand, points), indices_of(points)); };
    const Expr position = with_checked_index(element(node.input(1)), product(shape), unchanged);
    node.set_output(builder.scatter(zeros, points, position, element(input)));
}

}  // namespace

Operators pooling_operators() {
    return {
        {"AveragePool", 1, import_average_pool},
        {"GlobalAveragePool", 1, import_global_average_pool},
        {"GlobalLpPool", 1, import_global_lp_pool},
        {"GlobalMaxPool", 1, import_global_max_pool},
        {"LpPool", 1, import_lp_pool},
        {"MaxPool", 1, import_max_pool},
        {"MaxUnpool", 9, import_max_unpool},
    };
}

}  // namespace ingot::onnx
