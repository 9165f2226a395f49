// Listing the flags that are set. Blocks are counted first, so that each then knows where its own positions go.
#pragma once

#include "kernels/math/integers.h"

namespace ingot::INGOT_ISA {

struct FlagBlocks {
    const bool* flags;
    i64 count;
    i64 block_length;

    i64 start_of(i64 block) const { return min(block * block_length, count); }
};

inline void count_flags(const FlagBlocks& blocks, i64* counts, i64 begin, i64 end) {
    for (i64 block = begin; block < end; ++block) {
        i32 total = 0;
        for (i64 position = blocks.start_of(block); position < blocks.start_of(block + 1); ++position) {
            total += static_cast<i32>(blocks.flags[position]);
        }
        counts[block] = total;
    }
}

/// The last block also sets `total`.
inline void list_flags(const FlagBlocks& blocks, const i64* counts, i64* positions, i64* total, i64 begin, i64 end) {
    i64 listed = 0;
    for (i64 block = 0; block < begin; ++block) {
        listed += counts[block];
    }
    for (i64 block = begin; block < end; ++block) {
        // Every position is stored, and overwritten unless its flag is set: no branch to mispredict.
        const i64 limit = listed + counts[block];
        for (i64 position = blocks.start_of(block); listed < limit; ++position) {
            positions[listed] = position;
            listed += static_cast<i64>(blocks.flags[position]);
        }
    }
    if (blocks.start_of(end) == blocks.count) {
        *total = listed;
    }
}

}  // namespace ingot::INGOT_ISA
