#pragma once

#include "onnx/file/proto.h"

namespace ingot::onnx {

/// What the file says of the main graph's intermediates and outputs, by name. These are hints, never facts.
std::map<std::string, TypeProto> declared_types(const ModelProto& model);

}  // namespace ingot::onnx
