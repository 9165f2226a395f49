// The block sizes of attention.cpp, which the compiler needs too. They are the same for every instruction set.
#pragma once

#include "kernels/base.h"

namespace ingot {

constexpr i64 kAttentionQueryBlock = 48;  // a unit of work
constexpr i64 kAttentionKeyBlock = 96;
constexpr i64 kAttentionSpareRows = 16;

/// The scratch rows for a matrix of `rows`, with room for a last tile or vector that runs past its end.
template <class Count>
INGOT_INLINE Count attention_rows_for(const Count& rows) {
    return rows + kAttentionSpareRows;
}

}  // namespace ingot
