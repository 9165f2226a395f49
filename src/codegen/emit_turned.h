#pragma once

#include "codegen/kernel_writer.h"

namespace ingot {

/// A kernel for a map that reads its operands across memory, as a transposition does. Nothing for any other map.
std::optional<Launch> emit_turned_map(const Node& node);

}  // namespace ingot
