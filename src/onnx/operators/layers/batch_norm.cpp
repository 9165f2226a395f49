#include "ir/operations/normalization.h"
#include "onnx/common/convolution.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

void import_batch_norm(NodeImport& node) {
    Builder& builder = node.builder();
    Value* input = node.input(0, 1);
    const Shape shape = input->shape();
    if (!node.flag("spatial", true) && input->rank() > 2) {
        input =
            builder.reshape(input, {shape[0], product(std::span(shape).subspan(1))});  // statistics for each element
    }
    const auto vector = [&](i64 position) {
        return builder.cast(builder.reshape(node.input(position), {node.input(position)->count()}), input->dtype());
    };
    Value* mean = vector(3);
    Value* variance = vector(4);
    const double momentum = node.real("momentum", 0.9);
    const double epsilon = node.real("epsilon", 1e-5F);
    if (node.flag("training_mode") || (node.opset() < 14 && node.wants_output(1))) {
        node.input(0, 2);
        std::vector<i64> axes = axes_from(1, input->rank());
        axes.front() = 0;
        const Centre centre = centre_of(builder, input, axes);
        Value* seen_mean = builder.reshape(mean_at(builder, centre), {input->dim(1)});
        Value* seen_variance = builder.reshape(variance_over(builder, input, centre, axes), {input->dim(1)});
        const auto blend = [&](const Exprs& pair) { return pair[0] * momentum + pair[1] * (1 - momentum); };
        node.set_output(1, {builder.cast(builder.elementwise({mean, seen_mean}, blend), node.input(3)->dtype()),
                            node.input_type(3)});
        node.set_output(2, {builder.cast(builder.elementwise({variance, seen_variance}, blend), node.input(4)->dtype()),
                            node.input_type(4)});
        // ONNX calls the last output a variance. ONNX Runtime saves the inverse of the deviation there.
        node.set_output(3, seen_mean);
        node.set_output(4, inverse_deviation(builder, seen_variance, epsilon));
        input = deviations_from(builder, input, centre);
        mean = builder.map({input->dim(1)}, literal(input->dtype(), 0));
        variance = seen_variance;
    }
    Value* gain = builder.elementwise({vector(1), variance},
                                      [&](const Exprs& pair) { return pair[0] / sqrt(pair[1] + epsilon); });
    Value* result = map_by_channel(builder, input, {mean, gain, vector(2)},
                                   [](const Expr& x, const Exprs& own) { return (x - own[0]) * own[1] + own[2]; });
    node.set_output(builder.reshape(result, shape));
}

}  // namespace

Operators batch_norm_operators() { return {{"BatchNormalization", 7, import_batch_norm}}; }

}  // namespace ingot::onnx
