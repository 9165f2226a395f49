// From scores to the weights of a softmax, before the division.
#pragma once

#include "kernels/math/scalar.h"

namespace ingot::INGOT_ISA {

/// A score that lies further below the largest one has no weight.
constexpr float kWeightlessBelow = -104;

constexpr int kWeightBits = 40;
constexpr float kWeightUnit = 1.0F / static_cast<float>(i64{1} << kWeightBits);

template <int Count, class Body>
INGOT_INLINE void unrolled(Body body) {
#pragma GCC unroll 16
    for (int number = 0; number < Count; ++number) {
        body(number);
    }
}

/// `exp` in units of `kWeightUnit`, for arguments that are NaN or not positive. In that unit no weight that a float can
/// hold is a denormal, which would slow a product down on some processors. Each step is taken for all the vectors
/// before the next, since one long chain after another would fill the processor's queues.
template <int Count>
INGOT_INLINE void turn_into_weights(Floats (&x)[Count]) {
    constexpr float kLog2E = 1.44269504F;
    constexpr float kRounder = kExponentRounder + kWeightBits;
    constexpr float kPowerIsZero = -(127 + kWeightBits) / kLog2E;
    constexpr float kTerms[] = {0.009671518F, 0.0555073376F, 0.24022242F, 0.693146978F, 1.0F};
    Floats power[Count];
    Floats mantissa[Count];
    unrolled<Count>([&](int at) INGOT_INLINE_LAMBDA {
        x[at] = select(x[at] < kWeightlessBelow, splat(kPowerIsZero), x[at]);
        const Floats shifted = x[at] * kLog2E + kRounder;
        x[at] = x[at] * kLog2E - (shifted - kRounder);
        power[at] = power_of_two_from(shifted);
        mantissa[at] = splat(0.00132647425F);
    });
    unrolled<5>([&](int term) INGOT_INLINE_LAMBDA {
        unrolled<Count>([&](int at) INGOT_INLINE_LAMBDA { mantissa[at] = mantissa[at] * x[at] + kTerms[term]; });
    });
    unrolled<Count>([&](int at) INGOT_INLINE_LAMBDA { x[at] = mantissa[at] * power[at]; });
}

}  // namespace ingot::INGOT_ISA
