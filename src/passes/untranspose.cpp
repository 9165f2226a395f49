// With stride s, output position `q * s + r` of a transposed convolution takes only every s-th tap, starting at `r`.
// So an ordinary convolution with s times the filters computes all phases `r` for each `q`, and a map interleaves them.
#include <algorithm>

#include "ir/builder.h"
#include "ir/linear_operations.h"
#include "passes/tiling.h"

namespace ingot {
namespace {

/// Taps that the phases lack are filled with zeros, which turn an infinite input into NaN.
bool needs_zero_taps(const Conv& conv) {
    for (i64 axis = 0; axis < length(conv.window.strides); ++axis) {
        if (conv.window.strides[axis] > 1 && (conv.window.dilations[axis] > 1 ||
                                              floor_mod(conv.weights->dim(axis + 2), conv.window.strides[axis]) != 0)) {
            return true;
        }
    }
    return false;
}

Value* untransposed(Builder& builder, const Conv& conv, const Shape& result) {
    const i64 rank = length(conv.window.strides);
    const Shape phases(conv.window.strides.begin(), conv.window.strides.end());
    const Size channels = floor_div(conv.weights->dim(0), conv.groups);
    Shape filter_axes = phases;  // of the new convolution: group, phases, old filter
    filter_axes.insert(filter_axes.begin(), conv.groups);
    filter_axes.push_back(conv.weights->dim(1));

    Conv direct = conv;
    direct.transposed = false;
    direct.window = {.strides = std::vector<i64>(rank, 1)};
    Shape weight_shape{product(filter_axes), channels};
    Shape shape{result.front()};
    for (i64 axis = 0; axis < rank; ++axis) {
        // Without a stride the dilation carries over. With one it is spelled out in zero taps.
        const i64 dilation = phases[axis] == 1 ? conv.window.dilations[axis] : 1;
        const Size taps =
            ceil_div((conv.weights->dim(axis + 2) - 1) * (conv.window.dilations[axis] / dilation) + 1, phases[axis]);
        const Size first = floor_div(conv.window.pads[axis], phases[axis]);
        weight_shape.push_back(taps);
        direct.window.dilations.push_back(dilation);
        direct.window.pads.push_back((taps - 1) * dilation - first);
        shape.push_back(ceil_div(result[axis + 1] + conv.window.pads[axis], phases[axis]) - first);
    }
    shape.push_back(weight_shape.front());

    direct.weights = builder.map(weight_shape, [&](const Shape& at) {
        const Shape filter = delinearize(at[0], filter_axes);
        Shape source{filter.front() * channels + at[1], filter.back()};
        Size exists = 1;
        for (i64 axis = 0; axis < rank; ++axis) {
            const i64 spread = conv.window.dilations[axis] / direct.window.dilations[axis];
            const Size tap = (weight_shape[axis + 2] - 1 - at[axis + 2]) * phases[axis] + filter[axis + 1];
            source.push_back(floor_div(tap, spread));
            exists =
                both(exists, both(equal(floor_mod(tap, spread), 0), less(source.back(), conv.weights->dim(axis + 2))));
        }
        return guard(holds(exists), load(conv.weights, source), literal(DType::kF32, 0));
    });
    Value* sums = builder.add(direct, {.dtype = DType::kF32, .shape = shape});

    return builder.map(result, [&](Shape at) {
        Shape filter{floor_div(at.back(), filter_axes.back())};
        for (i64 axis = 0; axis < rank; ++axis) {
            const Size position = at[axis + 1] + floor_mod(conv.window.pads[axis], phases[axis]);
            filter.push_back(floor_mod(position, phases[axis]));
            at[axis + 1] = floor_div(position, phases[axis]);
        }
        filter.push_back(floor_mod(at.back(), filter_axes.back()));
        at.back() = linearize(filter, filter_axes);
        return load(sums, at);
    });
}

}  // namespace

void untranspose_convolutions(Graph& graph, bool exact) {
    for (Node* node : graph.nodes()) {
        const auto* conv = node->as<Conv>();
        if (conv != nullptr && conv->transposed && conv->finish == accumulator(DType::kF32) &&
            node->result()->rank() <= 5 && constants_of(conv->weights->shape()) && conv->weights->count() != 0 &&
            !(exact && needs_zero_taps(*conv)) &&
            estimate(node->result()->count()) * estimate(conv->weights->dim(0)) >= worth_tiling(conv->weights)) {
            Builder builder(graph, *node);
            replace_node(graph, *node, untransposed(builder, *conv, node->result()->shape()));
        }
    }
}

}  // namespace ingot
