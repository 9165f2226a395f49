#pragma once

#include "onnx/file/proto.h"

namespace ingot::onnx {

/// A file that holds one `TensorProto`, as ONNX's test data does. Errors do not name the file.
TensorProto read_tensor(const Path& path);

}  // namespace ingot::onnx
