// How weights are packed, and the blocks in which they are multiplied. One copy serves every instruction set and GPU.
//
// A panel is 16 columns, stored as lines of 16 words. A word holds one step of the depth of a float, or four of a byte.
#pragma once

#include "contract/base.h"

namespace ingot {

constexpr i64 kPanelWidth = 16;
constexpr i64 kQuadBytes = 4;
/// Columns are computed in groups of at most four panels, and rows in blocks.
constexpr i64 kGroupWidth = 4 * kPanelWidth;
constexpr i64 kMostBlockRows = 256;
constexpr i64 kCacheLine = 64;

}  // namespace ingot
