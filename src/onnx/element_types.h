// Between an ONNX type as it lies in memory, and the carrier that the graph computes it in.
#pragma once

#include "onnx/node_import.h"

namespace ingot::onnx {

/// Throws for a type that Ingot lacks, and names it.
ElementType element_type(i64 onnx_code);

/// The type of the value that holds the bits of such a tensor.
Type storage_type(ElementType type, const Shape& shape);

Binding from_storage(Builder& builder, Value* stored, ElementType type, const Shape& shape);
Value* to_storage(Builder& builder, const Binding& binding);

Binding import_tensor(Builder& builder, const TensorProto& tensor);

}  // namespace ingot::onnx
