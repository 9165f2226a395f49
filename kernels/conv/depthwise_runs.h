// The innermost loops of a depthwise convolution. A run is some neighbouring pixels, whose sums stay in registers.
#pragma once

#include "kernels/conv/depthwise.h"

namespace ingot::INGOT_ISA {

/// Some rows of outputs, for all channels of a padded copy.
struct Runs {
    const float* input;
    i64 rows;
    i64 pixels;  // of each row
    i64 row_stride;
    i64 pixel_stride;
    const float* weights;
    i64 panel_stride;
    i64 turns;
    i64 turn_step;  // in the weights
    i64 planes;
    i64 plane_step;
    Outlet outlet = {};
};

/// The pixels must fill whole runs.
using RunsFunction = void (*)(const Convolution<float>& conv, const Runs& runs);

struct RunsKernel {
    RunsFunction compute;
    i64 length;  // of a run
};

/// For rows of up to `widest` outputs.
RunsKernel runs_kernel(const Axis<i64>& x, const Depthwise& how, i64 widest);

}  // namespace ingot::INGOT_ISA
