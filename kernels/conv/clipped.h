// Direct convolution with a wide dilation, where most taps of most windows lie in the padding.
#pragma once

#include "kernels/conv/convolution.h"

namespace ingot::INGOT_ISA {

/// Reads the input where it lies. Needs one part and one group. The weights are those of direct.h.
void convolve_clipped(const Convolution<float>& conv, const Weights<float>& weights, Strips strips,
                      const Destination<float>& destination, const Task& task, i64 begin, i64 end);

}  // namespace ingot::INGOT_ISA
