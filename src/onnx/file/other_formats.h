// The files that people mistake for a model or its data, and what to do with each.
#pragma once

#include "support/files.h"

namespace ingot::onnx {

/// Maps the file, unless it is recognisably no ONNX model. Then the `Error` names its format, and how to convert it.
Bytes map_model_file(const Path& path);

void refuse_lfs_pointer(std::string_view content, const std::string& file_name);

}  // namespace ingot::onnx
