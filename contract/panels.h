// How weights are packed, and the blocks in which they are multiplied. One copy serves every instruction set and GPU.
//
// A panel is 16 columns, stored as lines of 16 words. A word holds as many steps of the depth as fit: one of a float,
// two of a bfloat16, four of a byte. That is what the instructions that add up products expect. Only float16, which
// none of them takes, has lines of 16 halves.
#pragma once

#include "contract/base.h"

namespace ingot {

constexpr i64 kPanelWidth = 16;
constexpr i64 kQuadBytes = 4;
/// Columns are computed in groups of at most four panels, and rows in blocks.
constexpr i64 kGroupWidth = 4 * kPanelWidth;
constexpr i64 kMostBlockRows = 256;
constexpr i64 kCacheLine = 64;

/// Where a step of the depth starts in its word. Codes of less than a byte lie so that one mask gives a quad of them.
constexpr int bit_of_step(int bits, int step) { return bits >= 8 ? step * bits : step % 4 * 8 + step / 4 * bits; }

/// In 16-bit integers, each stretch of a row and of a column has a unit of its own. It keeps the norm of the codes
/// under these bounds, so by Cauchy and Schwarz no sum of their products leaves 32 bits. There is a margin for the
/// rounding.
constexpr i64 kShortStretch = 512;
constexpr float kShortRowNorm = 32'700;
constexpr float kShortColumnNorm = 65'000;

/// The matrix unit takes them only for so much work, since it needs the weights split into bytes in each call, and ends
/// each stretch with three tiles of sums.
constexpr i64 kFewestSplitRows = 64;
constexpr i64 kLeastSplitDepth = 256;

}  // namespace ingot
