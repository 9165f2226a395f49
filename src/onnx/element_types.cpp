#include "onnx/element_types.h"

namespace ingot::onnx {

ElementType element_type(i64 onnx_code) {
    const std::optional<ElementType> type = element_type_from_code(onnx_code);
    if (!type || traits(*type).is_narrow()) {
        fail("the element type with the number {} is not supported", onnx_code);
    }
    return *type;
}

Type storage_type(ElementType type, const Shape& shape) { return {.dtype = traits(type).storage, .shape = shape}; }

Binding from_storage(Builder& /*builder*/, Value* stored, ElementType type, const Shape& /*shape*/) {
    return {.value = stored, .type = type};
}

Value* to_storage(Builder& /*builder*/, const Binding& binding) { return binding.value; }

Binding import_tensor(Builder& builder, const TensorProto& tensor) {
    const ElementType type = element_type(tensor.data_type);
    const Shape shape(tensor.dims.begin(), tensor.dims.end());
    const Type stored = storage_type(type, shape);
    return from_storage(builder, builder.constant({stored.dtype, constants_of(stored.shape).value(), tensor.data}),
                        type, shape);
}

}  // namespace ingot::onnx
