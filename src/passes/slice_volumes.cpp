// A convolution over three axes is one over two, in which each output slice is an image whose channels are those of all
// the input slices under its window.
#include "ir/builder.h"
#include "ir/linear_operations.h"
#include "passes/tiling.h"
#include "passes/weight_checks.h"

namespace ingot {
namespace {

Value* sliced(Builder& builder, const Conv& conv, const Shape& result) {
    const Value& input = *conv.input;
    const Value& weights = *conv.weights;
    const Size channels = weights.dim(1);
    const Size taps = weights.dim(2);
    const Size images = result[0] * result[1];

    Value* stacked = builder.map(
        {result[0], result[1], input.dim(2), input.dim(3), conv.groups, taps, channels}, [&](const Shape& at) {
            const Size slice = at[1] * conv.window.strides[0] + at[5] * conv.window.dilations[0] - conv.window.pads[0];
            return guard(holds(both(at_most(0, slice), less(slice, input.dim(1)))),
                         load(conv.input, Shape{at[0], slice, at[2], at[3], at[4] * channels + at[6]}),
                         literal(DType::kF32, 0));
        });
    Conv flat = conv;
    flat.input = builder.reshape(stacked, {images, input.dim(2), input.dim(3), conv.groups * taps * channels});
    flat.weights = builder.reshape(builder.transpose(conv.weights, {0, 2, 1, 3, 4}),
                                   {weights.dim(0), taps * channels, weights.dim(3), weights.dim(4)});
    flat.window.strides.erase(flat.window.strides.begin());
    flat.window.dilations.erase(flat.window.dilations.begin());
    flat.window.pads.erase(flat.window.pads.begin());
    return builder.reshape(
        builder.add(flat, {.dtype = DType::kF32, .shape = {images, result[2], result[3], result[4]}}), result);
}

}  // namespace

void slice_volumes(Graph& graph) {
    for (Node* node : graph.nodes()) {
        const auto* conv = node->as<Conv>();
        if (conv != nullptr && !conv->transposed && node->result()->rank() == 5 &&
            conv->finish == accumulator(DType::kF32) && constants_of(conv->weights->shape()) &&
            bears_padding(conv->weights) &&
            estimate(node->result()->count()) * estimate(conv->weights->dim(1)) >= worth_tiling(conv->weights)) {
            Builder builder(graph, *node);
            replace_node(graph, *node, sliced(builder, *conv, node->result()->shape()));
        }
    }
}

}  // namespace ingot
