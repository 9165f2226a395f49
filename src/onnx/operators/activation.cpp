#include "onnx/operator_table.h"

namespace ingot::onnx {
namespace {

void activate(NodeImport& node, const std::function<Expr(const Expr&)>& function) {
    node.set_output(
        node.builder().elementwise({node.input(0)}, [&](const Exprs& elements) { return function(elements[0]); }));
}

void import_relu(NodeImport& node) {
    activate(node, [](const Expr& x) { return maximum(x, 0); });
}

void import_clip(NodeImport& node) {
    const auto bound = [&](const char* name, i64 position) {
        if (node.opset() < 11) {
            return node.has_attribute(name) ? literal(node.input(0)->dtype(), node.real(name)) : Expr();
        }
        return node.has_input(position) ? node.scalar(position) : Expr();
    };
    const Expr low = bound("min", 1);
    const Expr high = bound("max", 2);
    activate(node, [&](const Expr& x) {
        const Expr raised = low ? maximum(x, low) : x;
        return high ? minimum(raised, high) : raised;
    });
}

}  // namespace

Operators activation_operators() {
    return {
        {"Clip", 6, import_clip},
        {"Relu", 6, import_relu},
    };
}

}  // namespace ingot::onnx
