// An emitter turns one node into launches of kernels. emitters.cpp has the table.
#pragma once

#include "codegen/kernel_writer.h"

namespace ingot {

/// `tuning` is the most that the emitter may choose.
Launches emit_node(const Node& node, Tuning tuning);

Launches emit_map(const Node& node, Tuning tuning);
Launches emit_reduce(const Node& node, Tuning tuning);
Launches emit_normalize_rows(const Node& node, Tuning tuning);
Launches emit_attention(const Node& node, Tuning tuning);
Launches emit_concat(const Node& node, Tuning tuning);
Launches emit_scatter(const Node& node, Tuning tuning);
Launches emit_tiled_conv(const Node& node, Tuning tuning);
Launches emit_tiled_product(const Node& node, Tuning tuning);

/// Copies `source`, seen as `rows` rows, into `destination` from element `offset` on, with rows `stride` elements
/// apart.
Launch emit_copy(Value* source, Value* destination, const Size& rows, const Size& columns, const Size& offset,
                 const Size& stride);

}  // namespace ingot
