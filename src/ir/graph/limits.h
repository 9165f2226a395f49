// What a model may ask of the compiler. Each is far above real use, and bounds the time and memory that a damaged or
// hostile file can cost. docs/reference/limits.md lists them.
#pragma once

#include "ir/expr/size.h"

namespace ingot::limits {

constexpr int kDeepestSubgraph = 64;  // or type
constexpr int kDeepestCall = 128;     // of functions, with the subgraphs in them
constexpr i64 kMostAxes = 32;
constexpr i64 kMostNodes = 250'000;              // in the file, and again from its functions
constexpr i64 kMostRecords = 500'000;            // attributes, tensors, functions, and inputs and outputs of graphs
constexpr i64 kMostExpandedBytes = 200'000'000;  // of the names and attributes that functions expand to
constexpr i64 kMostSizeOperands = 4096;          // elements of an operand that holds sizes, axes or pads
constexpr i64 kMostSizeFactors = 4096;           // in all the terms of one size
constexpr int kDeepestSize = 1024;               // quotients, minima and the like inside each other
constexpr i64 kMostBroadcastSizes = 256;         // that are not known to be equal, on one axis

// Sparse tensors are made dense. All together may have so many elements, and more for each byte of their values.
constexpr i64 kSparseElements = i64{1} << 25;
constexpr i64 kSparseElementsPerByte = 256;

// Folding stops here, and what is left is computed at run time.
constexpr i64 kFoldedBytes = i64{16} << 20;
constexpr i64 kFoldedBytesPerWeightByte = 128;

void check_rank(i64 rank);

/// The condition that a product is far from overflowing. It divides, so it cannot overflow itself.
Size is_representable_product(const Shape& factors);

}  // namespace ingot::limits
