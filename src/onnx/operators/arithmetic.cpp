#include "onnx/operator_table.h"

namespace ingot::onnx {
namespace {

template <Function Applied>
void import_function(NodeImport& node) {
    Values operands;
    for (i64 position = 0; position < traits(Applied).arity; ++position) {
        operands.push_back(node.input(position));
    }
    node.set_output(
        node.builder().elementwise(operands, [](const Exprs& elements) { return apply(Applied, elements); }));
}

}  // namespace

Operators arithmetic_operators() {
    return {
        {"Add", 7, import_function<Function::kAdd>},      {"Sub", 7, import_function<Function::kSubtract>},
        {"Mul", 7, import_function<Function::kMultiply>}, {"Div", 7, import_function<Function::kDivide>},
        {"Neg", 6, import_function<Function::kNegate>},   {"Abs", 6, import_function<Function::kAbs>},
        {"Sqrt", 6, import_function<Function::kSqrt>},    {"Exp", 6, import_function<Function::kExp>},
        {"Log", 6, import_function<Function::kLog>},      {"Erf", 9, import_function<Function::kErf>},
        {"Tanh", 6, import_function<Function::kTanh>},    {"Sigmoid", 6, import_function<Function::kSigmoid>},
    };
}

}  // namespace ingot::onnx
