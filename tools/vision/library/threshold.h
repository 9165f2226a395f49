#pragma once

#include "kernels/math/arithmetic.h"

namespace ingot::INGOT_ISA {

/// The largest `T` that is not above `threshold`, so that comparing with either gives the same.
template <class T>
T rounded_down(double threshold) {
    const auto nearest = static_cast<T>(threshold);
    return nearest <= threshold || is_nan(nearest) ? nearest
                                                   : bit_cast<T>(bit_cast<BitsOf<T>>(nearest) + (nearest > 0 ? -1 : 1));
}

}  // namespace ingot::INGOT_ISA
