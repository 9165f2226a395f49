// The emitters of ir/numeric_operations.h.
#pragma once

#include "codegen/kernel_writer.h"

namespace ingot {

Launches emit_cumulative(const Node& node, Tuning tuning);
Launches emit_determinant(const Node& node, Tuning tuning);
Launches emit_fourier(const Node& node, Tuning tuning);
Launches emit_uniform(const Node& node, Tuning tuning);

}  // namespace ingot
