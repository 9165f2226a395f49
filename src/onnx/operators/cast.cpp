#include "onnx/element_types.h"
#include "onnx/operator_table.h"

namespace ingot::onnx {
namespace {

void cast_to(NodeImport& node, ElementType type) {
    node.ignore("saturate");
    node.ignore("round_mode");
    node.set_output(0, {.value = node.builder().cast(node.input(0), traits(type).carrier), .type = type});
}

void import_cast(NodeImport& node) { cast_to(node, element_type(node.integer("to"))); }

void import_cast_like(NodeImport& node) { cast_to(node, node.input_type(1)); }

}  // namespace

Operators cast_operators() {
    return {
        {"Cast", 6, import_cast, "no strings"},
        {"CastLike", 15, import_cast_like, "no strings"},
    };
}

}  // namespace ingot::onnx
