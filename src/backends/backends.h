// The methods of each machine. The build collects them: each source file NAME.cpp in a folder under cpu/ or gpu/
// defines `Methods NAME_methods()`, in the namespace of that backend.
#pragma once

#include "ir/operations/custom.h"
#include "plan/method.h"

namespace ingot {

namespace cpu {
Methods all_methods();

/// A unit with only the user's file, and an exported function `caller` that uses it as a kernel would.
std::string custom_code_alone(const CustomSource& source, bool needs_shape, const std::string& caller);
}  // namespace cpu
namespace gpu {
Methods all_methods();
}

}  // namespace ingot
