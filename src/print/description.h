#pragma once

#include "print/library.h"

namespace ingot {

/// The JSON that a library carries so that it can be inspected without being loaded.
std::string describe_library(std::span<const NamedModel> models, std::span<const ModelCode> codes,
                             const CodegenOptions& options, i64 weight_bytes, const std::string& weight_file);

}  // namespace ingot
