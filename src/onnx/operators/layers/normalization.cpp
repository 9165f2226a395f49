#include "ir/operations/normalization.h"

#include <algorithm>
#include <cmath>

#include "onnx/import/element_types.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

constexpr double kDefaultEpsilon = 1e-5F;

template <Normalization Kind>
void import_softmax(NodeImport& node) {
    Value* input = node.input(0, 1);
    // Before opset 13 the input is taken as a matrix, whose rows start at the axis.
    const std::vector<i64> axes = node.opset() < 13 ? axes_from(node.axis("axis", input->rank(), 1), input->rank())
                                                    : std::vector{node.axis("axis", input->rank(), -1)};
    node.set_output(normalize(node.builder(), Kind, input, axes));
}

/// `value * scale + bias`, where `bias` may be null and both broadcast to `value`.
Value* scaled_and_shifted(Builder& builder, Value* value, Value* scale, Value* bias) {
    const auto element = [&](Value* operand, const Shape& at) {
        if (operand->rank() > value->rank()) {
            fail("its scale or bias has {} axes, but its input has only {}", operand->rank(), value->rank());
        }
        for (i64 back = 1; back <= operand->rank(); ++back) {
            builder.require(broadcasts_to(operand->dim(-back), value->dim(-back)),
                            "the size {} of its scale or bias cannot be broadcast to {}",
                            {operand->dim(-back), value->dim(-back)});
        }
        return load_broadcast(operand, at, value->shape());
    };
    return builder.map(value->shape(), [&](const Shape& at) {
        const Expr scaled = cast(scale->dtype(), load(value, at)) * element(scale, at);
        return bias != nullptr ? scaled + element(bias, at) : scaled;
    });
}

/// The same where inputs 1 and 2 have one element for each entry of the value's axis 1.
Value* with_channel_parameters(NodeImport& node, Value* value) {
    Builder& builder = node.builder();
    const auto parameter = [&](i64 position) {
        Value* vector = node.input(position, 1, 1);
        builder.require_equal(vector->dim(0), value->dim(1),
                              "the length of its scale or bias and the count of channels");
        return vector;
    };
    Value* scale = parameter(1);
    Value* bias = parameter(2);
    return builder.map(value->shape(), [&](const Shape& at) {
        return load(value, at) * load(scale, Shape{at[1]}) + load(bias, Shape{at[1]});
    });
}

void import_layer_normalization(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = node.input(0, 1);
    const std::vector<i64> axes = axes_from(node.axis("axis", input->rank(), -1), input->rank());
    const double epsilon = node.real("epsilon", kDefaultEpsilon);
    const ElementType stash = element_type(node.integer("stash_type", 1));
    Value* scores = normalize(builder, Normalization::kStandardScore, input, axes, epsilon);
    node.set_output(scaled_and_shifted(builder, scores, node.input(1), node.optional_input(2)));
    if (node.wants_output(1) || node.wants_output(2)) {
        const Centre centre = centre_of(builder, input, axes);
        Value* factor = inverse_deviation(builder, variance_over(builder, input, centre, axes), epsilon);
        node.set_output(1, {.value = builder.cast(mean_at(builder, centre), traits(stash).carrier), .type = stash});
        node.set_output(2, {.value = builder.cast(factor, traits(stash).carrier), .type = stash});
    }
}

void import_rms_normalization(NodeImport& node) {
    Value* input = node.input(0, 1);
    node.ignore("stash_type");  // the statistics are never narrower than float32 or the input
    Value* scores = normalize(node.builder(), Normalization::kRootMeanSquare, input,
                              axes_from(node.axis("axis", input->rank(), -1), input->rank()),
                              node.real("epsilon", kDefaultEpsilon));
    node.set_output(
        0, {.value = scaled_and_shifted(node.builder(), scores, node.input(1), nullptr), .type = node.input_type(1)});
}

/// Standard scores within each entry of the first two axes.
Value* instance_scores(NodeImport& node, Value* value) {
    return normalize(node.builder(), Normalization::kStandardScore, value, axes_from(2, value->rank()),
                     node.real("epsilon", kDefaultEpsilon));
}

void import_instance_normalization(NodeImport& node) {
    node.set_output(with_channel_parameters(node, instance_scores(node, node.input(0, 2))));
}

void import_group_normalization(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = node.input(0, 2);
    const i64 groups = node.integer("num_groups");
    node.ignore("stash_type");
    if (groups < 1) {
        fail("num_groups is {}, but must be at least 1", groups);
    }
    builder.require(equal(floor_mod(input->dim(1), groups), 0), "{} channels do not divide into {} groups",
                    {input->dim(1), groups});
    const Size group_count = floor_div(input->dim(1), groups) * product(std::span(input->shape()).subspan(2));
    Value* scores = instance_scores(node, builder.reshape(input, {input->dim(0), groups, group_count}));
    // Before opset 21 the scale and bias have one element for each group.
    node.set_output(node.opset() < 21 ? builder.reshape(with_channel_parameters(node, scores), input->shape())
                                      : with_channel_parameters(node, builder.reshape(scores, input->shape())));
}

void import_lp_normalization(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = node.input(0, 1);
    const std::vector<i64> axes{node.axis("axis", input->rank(), -1)};
    const i64 order = node.integer("p", 2);
    if (order != 1 && order != 2) {
        fail("p is {}, but must be 1 or 2", order);
    }
    const auto divided = [&](Value* value, Value* divisors) {
        return builder.map(value->shape(), [&](const Shape& at) {
            const Expr divisor = load(divisors, at);
            return load(value, at) / select(equal(divisor, 0), literal(divisor.dtype(), 1), divisor);
        });
    };
    // Dividing by the largest finite magnitude first keeps the sum from overflowing or vanishing.
    Value* magnitudes = builder.each(input, [](const Expr& x) {
        return select(less(abs(x), std::numeric_limits<double>::infinity()), abs(x), literal(x.dtype(), 0));
    });
    Value* scaled = divided(input, reduce_over(builder, Reduction::kMax, magnitudes, axes));
    Value* powers = builder.each(scaled, [&](const Expr& x) { return order == 1 ? abs(x) : x * x; });
    Value* sums = reduce_over(builder, Reduction::kSum, powers, axes);
    node.set_output(divided(scaled, builder.each(sums, [&](const Expr& sum) { return order == 1 ? sum : sqrt(sum); })));
}

void import_mean_variance_normalization(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = node.input(0);
    std::vector<i64> axes = node.integers("axes", std::vector<i64>{0, 2, 3});
    for (i64& axis : axes) {
        axis = normalized_axis(axis, input->rank());
    }
    std::ranges::sort(axes);
    axes.erase(std::ranges::unique(axes).begin(), axes.end());
    axes = axes.empty() ? axes_from(0, input->rank()) : axes;
    const double epsilon = node.real("epsilon", 1e-9F);
    const Centre centre = centre_of(builder, input, axes);
    Value* variance = variance_over(builder, input, centre, axes);
    Value* deviations = deviations_from(builder, input, centre);
    node.set_output(builder.map(
        input->shape(), [&](const Shape& at) { return load(deviations, at) / (sqrt(load(variance, at)) + epsilon); }));
}

void import_local_response_normalization(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = node.input(0, 2);
    const i64 size = node.integer("size");
    if (size < 1 || size > kLargestExtent) {
        fail("size is {}, but must be a positive number of channels", size);
    }
    const double weight = node.real("alpha", 1e-4F) / static_cast<double>(size);
    const double exponent = node.real("beta", 0.75);
    const double bias = node.real("bias", 1);
    Value* sums = builder.reduce(Reduction::kSum, input->shape(), {size}, [&](Shape at, const Shape& neighbour) {
        at[1] += neighbour[0] - (size - 1) / 2;
        return guard(holds(both(at_most(0, at[1]), less(at[1], input->dim(1)))), load(input, at) * load(input, at),
                     literal(input->dtype(), 0));
    });
    node.set_output(builder.map(input->shape(), [&](const Shape& at) {
        const Expr base = load(sums, at) * weight + bias;
        if (exponent == 0.75) {  // nearly every model's, and far cheaper than a logarithm
            return load(input, at) / (sqrt(base) * sqrt(sqrt(base)));
        }
        // A whole exponent allows a base that is negative or zero.
        const bool odd = std::abs(std::fmod(exponent, 2)) == 1;
        const Expr magnitude = exp(log(std::trunc(exponent) == exponent ? abs(base) : base) * exponent);
        const Expr power = odd ? select(less(base, 0), -magnitude, magnitude) : magnitude;
        return exponent == 0 ? load(input, at) : load(input, at) / power;
    }));
}

}  // namespace

Operators normalization_operators() {
    return {
        {"GroupNormalization", 18, import_group_normalization},
        {"InstanceNormalization", 6, import_instance_normalization},
        {"LayerNormalization", 1, import_layer_normalization},  // exporters wrote it before opset 17 defined it
        {"LogSoftmax", 1, import_softmax<Normalization::kLogSoftmax>},
        {"LpNormalization", 1, import_lp_normalization},
        {"LRN", 1, import_local_response_normalization},
        {"MeanVarianceNormalization", 9, import_mean_variance_normalization},
        {"RMSNormalization", 23, import_rms_normalization},
        {"Softmax", 1, import_softmax<Normalization::kSoftmax>},
    };
}

}  // namespace ingot::onnx
