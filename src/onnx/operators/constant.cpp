#include "onnx/element_types.h"
#include "onnx/operator_table.h"

namespace ingot::onnx {
namespace {

void import_constant(NodeImport& node) {
    using Kind = Attribute::Kind;
    Builder& builder = node.builder();
    if (const Attribute* tensor = node.attribute("value", Kind::kTensor)) {
        node.set_output(0, import_tensor(builder, tensor->tensor));
    } else if (const Attribute* floats = node.attribute("value_floats", Kind::kFloats)) {
        node.set_output(builder.constant(Tensor::of({length(floats->floats)}, floats->floats)));
    } else if (const Attribute* ints = node.attribute("value_ints", Kind::kInts)) {
        node.set_output(builder.constant(Tensor::of({length(ints->ints)}, ints->ints)));
    } else if (node.has_attribute("value_float")) {
        node.set_output(builder.scalar(literal(DType::kF32, node.real("value_float"))));
    } else if (node.has_attribute("value_int")) {
        node.set_output(builder.scalar(Size(node.integer("value_int"))));
    } else {
        fail("strings and sparse tensors are not supported; store a dense numeric value");
    }
}

void import_identity(NodeImport& node) { node.set_output(0, node.binding(0)); }

}  // namespace

Operators constant_operators() {
    return {
        {"Constant", 1, import_constant, "no strings or sparse tensors"},
        {"Identity", 1, import_identity},
    };
}

}  // namespace ingot::onnx
