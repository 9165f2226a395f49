// Both quantized forms arrive as a convolution or product of two Dequantize nodes: with scales from the Q/DQ form, and
// without from the Integer and QLinear operators.
#include <algorithm>

#include "ir/builder.h"
#include "passes/integer_weights.h"
#include "passes/quantization.h"

namespace ingot {
namespace {

constexpr i64 kDeepestExactSum = (i64{1} << 31) / 255 / 255;

struct Candidate {
    const Dequantize* input = nullptr;
    const Dequantize* weights = nullptr;
    i64 filter_axis = 0;  // of the weights
    IntegerConv conv;
};

std::optional<Candidate> as_candidate(const Node& node) {
    Candidate found;
    if (const auto* product = node.as<MatMul>(); product != nullptr && product->right->rank() == 2) {
        found.input = product->left->made_by<Dequantize>();
        found.weights = product->right->made_by<Dequantize>();
        found.filter_axis = 1;
        found.conv.finish = product->finish;
    } else if (const auto* conv = node.as<Conv>(); conv != nullptr && !conv->transposed && conv->input->rank() <= 4) {
        found.input = conv->input->made_by<Dequantize>();
        found.weights = conv->weights->made_by<Dequantize>();
        found.conv.window = conv->window;
        found.conv.groups = conv->groups;
        found.conv.finish = conv->finish;
    }
    return found.input != nullptr && found.weights != nullptr ? std::optional(found) : std::nullopt;
}

bool suits_kernel(const Candidate& found) {
    const auto is_single = [](const Value* parameter) { return parameter == nullptr || parameter->rank() == 0; };
    const auto is_per_filter = [&](const Value* parameter) {
        return is_single(parameter) || parameter->count() == parameter->dim(found.filter_axis);
    };
    const Tensor* weights = constant_of(found.weights->source);
    if (weights == nullptr || weights->count() == 0 || constant_of(found.weights->zero_point) == nullptr) {
        return false;
    }
    // The integer operators may wrap around. Float sums may not.
    const bool fits =
        found.input->scale == nullptr || weights->count() / weights->shape()[found.filter_axis] <= kDeepestExactSum;
    return fits && is_single(found.input->scale) && is_single(found.input->zero_point) &&
           is_per_filter(found.weights->scale) && is_per_filter(found.weights->zero_point) &&
           std::ranges::all_of(found.conv.window.pads, [](const Size& pad) { return provably_at_most(0, pad); });
}

/// The weights less their zero points.
IntegerWeights read_weights(const Candidate& found) {
    const Tensor& tensor = *constant_of(found.weights->source);
    const std::vector<i64> zeros = constant_of(found.weights->zero_point)->integers();
    IntegerWeights weights{.filters = tensor.shape()[found.filter_axis],
                           .channels = tensor.shape()[1 - found.filter_axis],
                           .values = std::vector<i16>(tensor.count())};
    weights.taps = tensor.count() / weights.filters / weights.channels;
    const i64 depth = weights.depth();
    const bool is_signed = tensor.dtype() == DType::kI8;
    for (i64 filter = 0; filter < weights.filters; ++filter) {
        const i64 zero = zeros[filter % length(zeros)];
        for (i64 step = 0; step < depth; ++step) {
            const i64 position = found.filter_axis == 0 ? (filter * depth) + step : (step * weights.filters) + filter;
            const i64 stored = is_signed ? i64{tensor.at<i8>(position)} : i64{tensor.at<u8>(position)};
            weights.values[(filter * depth) + step] = static_cast<i16>(stored - zero);
        }
    }
    return weights;
}

/// Subtracts from each filter the least that makes its weights signed bytes, and returns those amounts.
std::vector<i32> shift_into_bytes(IntegerWeights& weights) {
    std::vector<i32> shifts;
    for (i64 filter = 0; filter < weights.filters; ++filter) {
        const std::span<i16> own = std::span(weights.values).subspan(filter * weights.depth(), weights.depth());
        const auto [low, high] = std::ranges::minmax(own);
        const i32 shift = shifts.emplace_back(std::clamp(0, high - 127, low + 128));
        std::ranges::transform(own, own.begin(), [&](i16 weight) { return static_cast<i16>(weight - shift); });
    }
    return shifts;
}

Value* add_sums(Builder& builder, IntegerConv conv, const IntegerWeights& weights, Shape shape) {
    pack_integer_weights(builder, weights, conv);
    conv.finish = accumulator(DType::kI32);
    shape.back() = weights.filters;
    return builder.add(conv, {.dtype = DType::kI32, .shape = shape});
}

/// The exact sums, for weights of nine bits too. What a shift takes out of the weights is the shift times the sum of
/// the window, and one more filter in each group, all ones, computes that.
Value* exact_sums(Builder& builder, const IntegerConv& conv, IntegerWeights weights, const Shape& shape) {
    const std::vector<i32> shifts = conv.depthwise ? std::vector<i32>() : shift_into_bytes(weights);
    Value* sums = add_sums(builder, conv, weights, shape);
    if (std::ranges::all_of(shifts, [](i32 shift) { return shift == 0; })) {
        return sums;
    }
    const i64 group_filters = weights.filters / conv.groups;
    weights.filters = conv.groups;
    weights.values.assign(conv.groups * weights.depth(), 1);
    Value* window_sums = add_sums(builder, conv, weights, shape);
    Value* shift = builder.constant(Tensor::of({length(shifts)}, shifts));
    return builder.map(shape, [&](const Shape& at) {
        Shape group = at;
        group.back() = floor_div(at.back(), group_filters);
        return load(sums, at) + (load(window_sums, group) * load(shift, Shape{at.back()}));
    });
}

Value* integer_product(Builder& builder, const Candidate& found, const Shape& shape) {
    IntegerWeights weights = read_weights(found);
    const std::vector<i64>& extents = constant_of(found.weights->source)->shape();
    IntegerConv conv = found.conv;
    conv.input = found.input->source;
    conv.zero_point = found.input->zero_point;
    conv.taps.assign(extents.begin() + 2, extents.end());
    conv.depthwise = conv.groups > 1 && weights.channels == 1 && weights.filters == conv.groups;
    conv.replaces_floats = found.input->scale != nullptr;
    Value* sums = exact_sums(builder, conv, std::move(weights), shape);

    Value* scales = nullptr;
    if (conv.replaces_floats) {
        Value* filter_scales = builder.reshape(found.weights->scale, {found.weights->scale->count()});
        scales = builder.elementwise({found.input->scale, filter_scales}, [](const Exprs& x) { return x[0] * x[1]; });
    }
    return builder.map(shape, [&](const Shape& at) {
        const Expr sum = load(sums, at);
        return substitute_accumulator(
            found.conv.finish, scales != nullptr ? cast(DType::kF32, sum) * load_broadcast(scales, at, shape) : sum);
    });
}

}  // namespace

void choose_integer_kernels(Graph& graph) {
    for (Node* node : graph.nodes()) {
        if (const auto found = node->is_erased() ? std::nullopt : as_candidate(*node); found && suits_kernel(*found)) {
            Builder builder(graph, *node);
            replace_node(graph, *node, integer_product(builder, *found, node->result()->shape()));
        }
    }
}

}  // namespace ingot
