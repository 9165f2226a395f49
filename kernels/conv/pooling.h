// Pooling of 2 x 2 pixels straight after a convolution, whose full result then never leaves the cache.
#pragma once

#include "kernels/matmul/destination.h"

namespace ingot::INGOT_ISA {

/// With one, a `Convolution` has an even number of outputs along each axis, and its destination takes the pooled ones.
struct Pooling {
    Epilogue<float> before;  // the convolution's own, which depends on the column alone
    bool adds;               // or else takes the largest

    /// Gives the patch its sums, from two lines of finished pixels that each have twice its rows.
    INGOT_INLINE void pool(const float* upper, const float* lower, const Patch<float>& patch) const {
        const auto pool_with = [&](auto combine) INGOT_INLINE_LAMBDA {
            for (i64 row = 0; row < patch.rows; ++row) {
                for (i64 column = 0; column < patch.columns; column += kLanes) {
                    const auto pair = [&](const float* line) {
                        const float* left = line + 2 * row * kGroupWidth + column;
                        return combine(load(AllLanes{}, left), load(AllLanes{}, left + kGroupWidth));
                    };
                    store(AllLanes{}, const_cast<float*>(patch.sums) + row * patch.sums_stride + column,
                          combine(pair(upper), pair(lower)));
                }
            }
        };
        adds ? pool_with([](Floats a, Floats b) { return a + b; })
             : pool_with([](Floats a, Floats b) { return maximum(a, b); });
    }
};

}  // namespace ingot::INGOT_ISA
