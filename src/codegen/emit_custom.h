#pragma once

#include "codegen/kernel_writer.h"

namespace ingot {

Launches emit_custom(const Node& node, Tuning tuning);

}  // namespace ingot
