#pragma once

#include "ir/operations/custom.h"

namespace ingot::cpu {

/// A unit with only the user's file, and an exported function `caller` that uses it as a kernel would.
std::string custom_code_alone(const CustomSource& source, bool needs_shape, const std::string& caller);

}  // namespace ingot::cpu
