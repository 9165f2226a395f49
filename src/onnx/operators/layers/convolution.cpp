#include "onnx/common/convolution.h"

#include <algorithm>

#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

constexpr i64 kLargestStep = i64{1} << 24;

std::vector<i64> axis_numbers(NodeImport& node, const std::string& name, i64 count, i64 otherwise, i64 lowest) {
    std::vector<i64> numbers = node.integers(name, std::vector<i64>());
    numbers = numbers.empty() ? std::vector<i64>(count, otherwise) : numbers;
    if (length(numbers) != count ||
        std::ranges::any_of(numbers, [&](i64 one) { return one < lowest || one > kLargestStep; })) {
        fail("the attribute {} is [{}], but needs {} numbers from {} to {}", in_quotes(name), join(numbers), count,
             lowest, kLargestStep);
    }
    return numbers;
}

/// The attributes as they stand, before the input's size has its say.
struct WindowAttributes {
    std::string mode;
    std::vector<i64> strides;
    std::vector<i64> dilations;
    std::vector<i64> pads;

    WindowAttributes(NodeImport& node, i64 rank)
        : mode(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""})),
          strides(axis_numbers(node, "strides", rank, 1, 1)),
          dilations(axis_numbers(node, "dilations", rank, 1, 1)),
          pads(axis_numbers(node, "pads", 2 * rank, 0, 0)) {
        if (mode == "VALID") {
            pads.assign(pads.size(), 0);
        }
    }

    bool keeps_size() const { return mode.starts_with("SAME"); }
    Size leading_share(const Size& total) const {
        return mode == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2);
    }
};

Conv read_operands(NodeImport& node, Value* input, Value* weights) {
    Builder& builder = node.builder();
    if (input->rank() < 3 || weights->rank() != input->rank() || weights->dtype() != input->dtype()) {
        fail("it needs an input and weights of one type and with the same three or more axes, not {} and {}",
             input->type(), weights->type());
    }
    const std::vector<i64> declared = node.integers("kernel_shape", std::vector<i64>());
    for (i64 axis = 0; axis < std::min(length(declared), weights->rank() - 2); ++axis) {
        builder.require_equal(declared[axis], weights->dim(axis + 2), "kernel_shape and the size of the weights");
    }
    Conv conv;
    conv.input = to_channels_last(builder, input);
    conv.weights = weights;
    conv.groups = node.integer("group", 1);
    conv.finish = accumulator(input->dtype());
    if (conv.groups < 1) {
        fail("the attribute 'group' is {}, but must be at least 1", conv.groups);
    }
    builder.require(equal(floor_mod(weights->dim(0), conv.groups), 0),
                    "the weights' first size, {}, is not a multiple of the {} groups", {weights->dim(0), conv.groups});
    return conv;
}

Value* add_conv(Builder& builder, const Conv& conv, const Shape& spatial, const Size& filters) {
    const Shape shape = joined({{conv.input->dim(0)}, spatial, {filters}});
    return to_channels_first(builder, builder.add(conv, {.dtype = conv.input->dtype(), .shape = shape}));
}

void set_output_with_bias(NodeImport& node, Value* sums) {
    node.set_output(node.has_input(2) ? with_bias(node.builder(), sums, node.input(2)) : sums);
}

void import_conv(NodeImport& node) { set_output_with_bias(node, convolve(node, node.input(0), node.input(1))); }

void import_conv_transpose(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = node.input(0);
    Conv conv = read_operands(node, input, node.input(1));
    builder.require_equal(input->dim(1), conv.weights->dim(0), "the channels of the input and of the weights");
    const i64 rank = input->rank() - 2;
    const WindowAttributes given(node, rank);
    const std::vector<i64> extra = axis_numbers(node, "output_padding", rank, 0, 0);
    const std::vector<i64> wanted = node.integers("output_shape", std::vector<i64>());
    if (!wanted.empty() && length(wanted) != rank && length(wanted) != rank + 2) {
        fail("the attribute 'output_shape' has {} sizes, but needs {}", wanted.size(), rank);
    }
    conv.transposed = true;
    conv.window = {.strides = given.strides, .dilations = given.dilations};
    Shape output;
    for (i64 axis = 0; axis < rank; ++axis) {
        const Size& extent = input->dim(axis + 2);
        const Size full = (extent - 1) * given.strides[axis] + extra[axis] +
                          (conv.weights->dim(axis + 2) - 1) * given.dilations[axis] + 1;
        Size size = full - given.pads[axis] - given.pads[axis + rank];
        Size pad = given.pads[axis];
        if (!wanted.empty() || given.keeps_size()) {
            size = wanted.empty() ? extent * given.strides[axis] : wanted[length(wanted) - rank + axis];
            pad = given.leading_share(max(full - size, 0));
        }
        conv.window.pads.push_back(pad);
        output.push_back(builder.require_extent(size, "a size of the result"));
    }
    set_output_with_bias(node, add_conv(builder, conv, output, conv.weights->dim(1) * conv.groups));
}

}  // namespace

WindowGeometry read_window(NodeImport& node, const Shape& input, const Shape& taps, Fit fit) {
    const i64 rank = length(input);
    const WindowAttributes given(node, rank);
    WindowGeometry geometry{.window = {.strides = given.strides, .dilations = given.dilations}};
    for (i64 axis = 0; axis < rank; ++axis) {
        const i64 stride = given.strides[axis];
        node.builder().require(less(0, taps[axis]), "its window has the size {}", {taps[axis]});
        const Size span = (taps[axis] - 1) * given.dilations[axis] + 1;
        Size before = given.pads[axis];
        Size after = given.pads[axis + rank];
        Size count = ceil_div(input[axis], stride);
        if (given.keeps_size()) {
            const Size total = max((count - 1) * stride + span - input[axis], 0);
            before = given.leading_share(total);
            after = total - before;
        } else {
            const Size room = input[axis] + before + after - span;
            // Rounding up adds no window that starts beyond the data.
            count = fit == Fit::kRoundedUp ? min(ceil_div(room, stride) + 1, ceil_div(input[axis] + before, stride))
                                           : floor_div(room, stride) + 1;
            const Size least = span - before - after;  // input that a window fits in
            if (fit == Fit::kAtLeastOnce && stride > 1 && !provably_at_most(least, 1)) {
                const Size is_near = less(max(least - stride, 0), input[axis]);
                count = max(count, is_near);
            }
            // A pool that has no window, but for less than another stride, gives an empty result.
            const Size fits = fit == Fit::kInside ? either(less(0, count), both(equal(count, 0), equal(input[axis], 0)))
                                                  : less(-2 * stride, room);
            node.builder().require(fits, "an input of size {} is too small for a window of size {}",
                                   {input[axis], span});
        }
        geometry.window.pads.push_back(before);
        geometry.end_pads.push_back(after);
        geometry.output.push_back(max(count, 0));
    }
    return geometry;
}

Value* convolve(NodeImport& node, Value* input, Value* weights) {
    Conv conv = read_operands(node, input, weights);
    node.builder().require_equal(input->dim(1), weights->dim(1) * conv.groups,
                                 "the channels of the input and of the weights");
    const WindowGeometry geometry = read_window(node, spatial_axes(input), spatial_axes(weights));
    conv.window = geometry.window;
    return add_conv(node.builder(), conv, geometry.output, weights->dim(0));
}

Value* map_by_channel(Builder& builder, Value* value, const Values& vectors,
                      const std::function<Expr(const Expr&, const Exprs&)>& function) {
    const Size channels = value->rank() > 1 ? value->dim(1) : 1;
    return builder.map(value->shape(), [&](const Shape& at) {
        Exprs entries;
        for (Value* vector : vectors) {
            builder.require_equal(channels, vector->count(),
                                  "the number of channels and the length of a vector for them");
            entries.push_back(load(builder.reshape(vector, {vector->count()}), Shape{at.size() > 1 ? at[1] : 0}));
        }
        return function(load(value, at), entries);
    });
}

Operators convolution_operators() {
    return {
        {"Conv", 1, import_conv},
        {"ConvTranspose", 1, import_conv_transpose},
    };
}

}  // namespace ingot::onnx
