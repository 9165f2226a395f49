#pragma once

#include "codegen/library.h"

namespace ingot {

/// The JSON that a library carries so that it can be inspected without being loaded.
std::string describe_library(const Model& model, const Schedule& schedule, const CodegenOptions& options,
                             i64 weight_bytes);

}  // namespace ingot
