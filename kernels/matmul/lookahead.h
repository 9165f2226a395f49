// What the matrix unit will need next, fetched into the second-level cache a few lines with each step. The unit waits
// for every miss, and a burst of prefetches would stall it as well.
#pragma once

#include "contract/panels.h"
#include "kernels/math/integers.h"

namespace ingot::INGOT_ISA {

class Lookahead {
public:
    /// Adds `count` runs of so many bytes. A few additions are kept, and the rest ignored.
    void add(const void* first, i64 bytes, i64 count = 1, i64 stride = 0) {
        if (added_ < kMostAreas && count > 0) {
            areas_[added_++] = {static_cast<const char*>(first), bytes, count, stride};
            lines_ += count * ceil_div(bytes, kCacheLine);
        }
    }

    void spread_over(i64 steps) { pace_ = min(ceil_div(lines_, max(steps, 1)), kMostLinesInStep); }

    INGOT_INLINE void step() {
        for (i64 left = pace_; left > 0 && (at_ < end_ || start_run());) {
            const char* at = at_;
#pragma nounroll
            for (const char* const end = end_; left > 0 && at < end; --left, at += kCacheLine) {
                __builtin_prefetch(at, 0, 2);
            }
            at_ = at;
        }
    }

private:
    static constexpr i64 kMostAreas = 4;
    static constexpr i64 kMostLinesInStep = 32;

    struct Area {
        const char* first;
        i64 bytes;
        i64 count;
        i64 stride;
    };

    INGOT_INLINE bool start_run() {
        if (done_ == added_) {
            return false;
        }
        Area& area = areas_[done_];
        at_ = area.first;
        end_ = at_ + area.bytes;
        area.first += area.stride;
        done_ += --area.count == 0 ? 1 : 0;
        return true;
    }

    Area areas_[kMostAreas];
    i64 added_ = 0;
    i64 done_ = 0;
    i64 lines_ = 0;
    i64 pace_ = 0;
    const char* at_ = nullptr;
    const char* end_ = nullptr;
};

}  // namespace ingot::INGOT_ISA
