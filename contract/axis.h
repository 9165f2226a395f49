// How a window moves along one axis of an image.
#pragma once

#include "contract/base.h"

namespace ingot {

/// `N` is `i64` in a kernel, and a symbolic size in the compiler.
template <class N>
struct Axis {
    N input = 1;
    N output = 1;
    i64 taps = 1;
    i64 stride = 1;
    i64 dilation = 1;
    N pad = 0;

    /// Where the window of an output position starts, and how much input `count` neighbouring windows cover.
    INGOT_INLINE N start(const N& position) const { return position * stride - pad; }
    INGOT_INLINE N reach(const N& count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
};

}  // namespace ingot
