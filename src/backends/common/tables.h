// Large constants that maps and reductions read, such as embeddings.
#pragma once

#include "ir/graph/graph.h"

namespace ingot {

/// A table that is looked up by data, and is also a product's weights, is read from that product's panels. Any other
/// is stored in `format` if it is looked up, and else only in a format that changes nothing.
void store_tables(Graph& graph, const std::string& format);

}  // namespace ingot
