// Which cores to leave out where they differ in speed. Every layer waits for its last piece, and a little core is late
// with that by more than it has helped.
#pragma once

#include "runtime/freestanding/text.h"

namespace ingot::os {

/// How many of the cores with these speeds to use, or 0 if a speed is unknown. Only the slowest kind is ever little,
/// and only if it has under `percent` of the highest speed. One core is too few to be left alone.
inline i32 count_without_little_cores(runtime::List<u64> speeds, u64 percent) {
    u64 slowest = ~u64{0};
    u64 fastest = 0;
    for (const u64 speed : speeds) {
        slowest = speed < slowest ? speed : slowest;
        fastest = speed > fastest ? speed : fastest;
    }
    i32 others = 0;
    for (const u64 speed : speeds) {
        others += speed > slowest + slowest / 8 ? 1 : 0;
    }
    const bool has_little_ones = 100 * slowest < percent * fastest && others > 1;
    return slowest == 0 ? 0 : has_little_ones ? others : static_cast<i32>(speeds.count);
}

}  // namespace ingot::os
