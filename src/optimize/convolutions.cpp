// Convolutions that no tuned kernel takes as they stand.
#include <cmath>

#include "ir/graph/builder.h"
#include "ir/operations/linear.h"
#include "optimize/passes.h"

namespace ingot {
namespace {

bool has_undefined_weight(const Conv& conv) {
    const Tensor* tensor = is_float(conv.weights->dtype()) ? constant_of(conv.weights) : nullptr;
    for (i64 position = 0, count = tensor != nullptr ? tensor->count() : 0; position < count; ++position) {
        if (!std::isfinite(tensor->dtype() == DType::kF32 ? tensor->at<float>(position)
                                                          : tensor->at<double>(position))) {
            return true;
        }
    }
    return false;
}

/// Each output slice becomes an image whose channels are those of all the input slices under its window.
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

void skip_padding(Graph& graph) {
    for (Node* node : graph.nodes()) {
        if (node->as<Conv>() != nullptr && has_undefined_weight(*node->as<Conv>())) {
            decompose_node(graph, *node);
        }
    }
}

void slice_volumes(Graph& graph) {
    rewrite_each<Conv>(graph, [](Builder& builder, const Conv& conv, const Node& node) {
        const Size& width = conv.weights->dim(1);
        const bool has_narrow_groups =
            conv.groups > 1 && conv.weights->dim(0) == width * conv.groups &&
            (width == 1 || (floor_mod(8, width) == 0 && constant_of(conv.weights) != nullptr));
        const bool suits =
            !has_narrow_groups && !conv.transposed && node.result()->rank() == 5 &&
            conv.finish == accumulator(DType::kF32) && constants_of(conv.weights->shape()) &&
            !has_undefined_weight(conv) &&
            estimate(node.result()->count()) * estimate(conv.weights->dim(1)) >= worth_packing(conv.weights);
        return suits ? sliced(builder, conv, node.result()->shape()) : nullptr;
    });
}

}  // namespace ingot
