// The emitters of ir/selection_operations.h and ir/detection_operations.h.
#pragma once

#include "codegen/kernel_writer.h"

namespace ingot {

Launches emit_top_k(const Node& node, Tuning tuning);
Launches emit_list_flags(const Node& node, Tuning tuning);
Launches emit_group_rows(const Node& node, Tuning tuning);
Launches emit_suppress(const Node& node, Tuning tuning);
Launches emit_pool_regions(const Node& node, Tuning tuning);

}  // namespace ingot
