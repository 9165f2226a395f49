#include "ir/operations/normalization.h"
#include "onnx/common/axes.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

/// `log_probabilities` is [batch, classes, ...]. Input 1 has the classes that are right, and input 2 their weights.
Value* likelihood_loss(NodeImport& node, Value* log_probabilities) {
    Builder& builder = node.builder();
    const Shape shape = joined({{log_probabilities->dim(0)}, part_of(log_probabilities->shape(), 2)});
    const Size classes = log_probabilities->dim(1);
    const DType dtype = log_probabilities->dtype();
    Value* targets = integer_input(node, 1, length(shape), length(shape));
    Value* weights = node.has_input(2) ? real_input(node, 2, 1, 1) : nullptr;
    for (i64 axis = 0; axis < length(shape); ++axis) {
        builder.require_equal(shape[axis], targets->dim(axis), "the sizes of the scores and the targets");
    }
    if (weights != nullptr) {
        builder.require_equal(classes, weights->dim(0), "the numbers of classes and of weights");
    }
    const Expr ignored = node.has_attribute("ignore_index") ? Size(node.integer("ignore_index")) : Expr();

    const auto weighted = [&](const std::function<Expr(const Exprs&)>& term) {
        return builder.map(shape, [&](const Shape& at) {
            const Expr target = cast(DType::kI64, load(targets, at));
            const Expr counted = with_checked_index(target, classes, [&](const Expr& right) {
                Exprs source(at.begin(), at.end());
                source.insert(source.begin() + 1, right);
                return weights != nullptr ? term(source) * load(weights, {right}) : term(source);
            });
            return ignored ? guard(equal(target, ignored), literal(dtype, 0), counted) : counted;
        });
    };
    const auto total = [&](Value* terms) {
        return builder.reshape(builder.reduce_axes(Reduction::kSum, terms, Shape(shape.size(), 1)), {});
    };

    Value* losses = weighted([&](const Exprs& source) { return -load(log_probabilities, source); });
    const std::string reduction = node.choice("reduction", {"mean", "sum", "none"});
    if (reduction != "mean") {
        return reduction == "sum" ? total(losses) : losses;
    }
    Value* weight = total(weighted([&](const Exprs& /*source*/) { return literal(dtype, 1); }));
    return builder.elementwise({total(losses), weight}, [](const Exprs& x) { return x[0] / x[1]; });
}

void import_negative_log_likelihood(NodeImport& node) {
    node.set_output(likelihood_loss(node, real_input(node, 0, 2)));
}

void import_softmax_cross_entropy(NodeImport& node) {
    Value* log_probabilities = normalize(node.builder(), Normalization::kLogSoftmax, real_input(node, 0, 2), {1});
    node.set_output(likelihood_loss(node, log_probabilities));
    node.set_output(1, log_probabilities);
}

}  // namespace

Operators loss_operators() {
    return {
        {"NegativeLogLikelihoodLoss", 12, import_negative_log_likelihood},
        {"SoftmaxCrossEntropyLoss", 12, import_softmax_cross_entropy},
    };
}

}  // namespace ingot::onnx
