#include <numbers>

#include "onnx/common/axes.h"
#include "onnx/common/elementwise.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

Expr relu(const Expr& x) { return maximum(x, 0); }

Expr leaky(const Expr& x, const Expr& slope) { return select(less(x, 0), x * slope, x); }

Expr hard_sigmoid(const Expr& x, double slope, double offset) { return minimum(maximum(x * slope + offset, 0), 1); }

Expr hard_swish(const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Expr softplus(const Expr& x) { return relu(x) + log1p(exp(-abs(x))); }

Expr tanh(const Expr& x) { return apply(Function::kTanh, {x}); }

Expr softsign(const Expr& x) { return x / (1 + abs(x)); }

/// It is `n / (n + 2)` with `n = e^x (e^x + 2)`, and is 1 to the last bit from 20 on.
Expr tanh_of_softplus(const Expr& x) {
    const Expr grown = exp(minimum(x, 20));
    const Expr n = grown * (grown + 2);
    return n / (n + 2);
}

Expr mish(const Expr& x) { return x * tanh_of_softplus(x); }

/// Before opset 18, exporters spell Mish out.
void import_tanh(NodeImport& node) {
    const auto* map = node.input(0)->made_by<Map>();
    const Exprs loads = map != nullptr ? loads_in(map->body) : Exprs();
    if (loads.size() == 1 && is_float(loads[0].dtype()) && map->body == softplus(loads[0])) {
        node.set_output(node.builder().map(node.input(0)->shape(), tanh_of_softplus(loads[0])));
    } else {
        map_unary(node, tanh);
    }
}

Expr elu(const Expr& x, double height, double width) { return select(less(x, 0), expm1(x / width) * height, x); }

void import_clip(NodeImport& node) {
    const auto bound = [&](const char* name, i64 position) {
        if (node.opset() < 11) {
            return node.has_attribute(name) ? literal(node.any_tensor(0).value->dtype(), node.real(name)) : Expr();
        }
        return node.has_input(position) ? node.scalar(position) : Expr();
    };
    const Expr low = bound("min", 1);
    const Expr high = bound("max", 2);
    map_unary(node, [&](const Expr& x) {
        const Expr raised = low ? maximum(x, low) : x;
        return high ? minimum(raised, high) : raised;
    });
}

void import_leaky_relu(NodeImport& node) {
    map_unary(node, [&](const Expr& x) { return leaky(x, like(x, node.real("alpha", 0.01F))); });
}

void import_hard_sigmoid(NodeImport& node) {
    map_unary(node, [&](const Expr& x) { return hard_sigmoid(x, node.real("alpha", 0.2F), node.real("beta", 0.5)); });
}

using Activation = std::function<Expr(const Expr&)>;

Activation gelu(NodeImport& node) {
    using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
    return [exact = node.choice("approximate", {"none", "tanh"}) == "none"](const Expr& x) {
        const Expr step =
            exact ? apply(Function::kErf, {x * (1 / sqrt2)}) : tanh((x + x * x * x * 0.044715) * (sqrt2 * inv_sqrtpi));
        return x * 0.5 * (step + 1);
    };
}

Activation swish(NodeImport& node) {
    return [alpha = node.real("alpha", 1)](const Expr& x) { return x * apply(Function::kSigmoid, {x * alpha}); };
}

template <Activation (*Read)(NodeImport&)>
void import_activation(NodeImport& node) {
    map_unary(node, Read(node));
}

template <Activation (*Read)(NodeImport&)>
void import_gated(NodeImport& node) {
    require_shape(node.builder(), node.input(1), node.input(0)->shape(), "input B");
    const Activation activation = Read(node);
    map_binary(node, [&](const Expr& gate, const Expr& linear) { return activation(gate) * linear; });
}

void import_elu(NodeImport& node) {
    map_unary(node, [&](const Expr& x) { return elu(x, node.real("alpha", 1), 1); });
}

void import_celu(NodeImport& node) {
    const double alpha = node.real("alpha", 1);
    map_unary(node, [&](const Expr& x) { return elu(x, alpha, alpha); });
}

void import_selu(NodeImport& node) {
    map_unary(node,
              [&](const Expr& x) { return elu(x, node.real("alpha", 1.6732632F), 1) * node.real("gamma", 1.050701F); });
}

void import_thresholded_relu(NodeImport& node) {
    map_unary(node, [&](const Expr& x) { return select(less(node.real("alpha", 1), x), x, like(x, 0)); });
}

void import_affine(NodeImport& node) {
    map_unary(node, [&](const Expr& x) { return x * node.real("alpha", 1) + node.real("beta", 0); });
}

void import_scale(NodeImport& node) {
    map_unary(node, [&](const Expr& x) { return x * node.real("scale", 1); });
}

template <Expr (*Curve)(const Expr&)>
void import_stretched(NodeImport& node) {
    map_unary(node, [&](const Expr& x) { return Curve(x * node.real("beta")) * node.real("alpha"); });
}

void import_shrink(NodeImport& node) {
    const double threshold = node.real("lambd", 0.5);
    const double bias = node.real("bias", 0);
    map_unary(node, [&](const Expr& element) {
        const Expr x = cast(real_type(element.dtype()), element);
        return cast(element.dtype(),
                    select(less(x, -threshold), x + bias, select(less(threshold, x), x - bias, like(x, 0))));
    });
}

}  // namespace

Operators activation_operators() {
    return {
        {"Affine", 1, import_affine},
        {"Celu", 12, import_celu},
        {"Clip", 6, import_clip},
        {"Elu", 6, import_elu},
        {"GeGLU", 29, import_gated<gelu>},
        {"Gelu", 20, import_activation<gelu>},
        {"HardSigmoid", 6, import_hard_sigmoid},
        {"HardSwish", 14, import_unary<hard_swish>},
        {"LeakyRelu", 6, import_leaky_relu},
        {"Mish", 18, import_unary<mish>},
        {"ParametricSoftplus", 1, import_stretched<softplus>},
        {"PRelu", 7, import_binary<leaky>},
        {"Relu", 6, import_unary<relu>},
        {"Scale", 1, import_scale},
        {"ScaledTanh", 1, import_stretched<tanh>},
        {"Selu", 6, import_selu},
        {"Shrink", 9, import_shrink},
        {"Sigmoid", 6, import_function<Function::kSigmoid>},
        {"Softplus", 1, import_unary<softplus>},
        {"Softsign", 1, import_unary<softsign>},
        {"SwiGLU", 28, import_gated<swish>},
        {"Swish", 24, import_activation<swish>},
        {"Tanh", 6, import_tanh},
        {"ThresholdedRelu", 1, import_thresholded_relu},
    };
}

}  // namespace ingot::onnx
