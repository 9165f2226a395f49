#pragma once

#include "codegen/kernel_writer.h"

namespace ingot {

Launches emit_integer_conv(const Node& node, Tuning tuning);
Launches emit_value_range(const Node& node, Tuning tuning);

}  // namespace ingot
