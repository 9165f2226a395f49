// From scores to the weights of a softmax, before the division.
#pragma once

#include "kernels/math/scalar.h"

namespace ingot::INGOT_ISA {

/// A score that lies further below the largest one has no weight: as in Softmax, that would be a denormal.
constexpr float kWeightlessBelow = -88;

constexpr float kWeightUnit = 0x1p-40F;

/// `exp` in units of `kWeightUnit`, for an argument that is NaN or not positive. In that unit neither a weight nor its
/// product with an ordinary value is a denormal, which would slow some processors down.
INGOT_INLINE Floats attention_weight(Floats x) {
    constexpr float kLog2E = 1.44269504F;
    constexpr float kOne = 1 / kWeightUnit;
    const Floats limited = maximum(x, splat(kWeightlessBelow));  // where the power is zero
    const Floats shifted = limited * kLog2E + kExponentRounder;
    const Floats fraction = limited * kLog2E - (shifted - kExponentRounder);
    return polynomial(fraction, kOne, 0.693146978F * kOne, 0.24022242F * kOne, 0.0555073376F * kOne,
                      0.009671518F * kOne, 0.00132647425F * kOne) *
           power_of_two_from(shifted);
}

}  // namespace ingot::INGOT_ISA
