#pragma once

#include "onnx/file/proto.h"

namespace ingot::onnx {

/// A sparse tensor with its zeros filled in. `dense` has the shape, of `count` elements. `indices` holds a flat
/// position for each of `values`, or a row of coordinates.
TensorProto densified(TensorProto dense, i64 count, const TensorProto& values, const TensorProto& indices);

}  // namespace ingot::onnx
