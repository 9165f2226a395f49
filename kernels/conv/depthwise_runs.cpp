#include "kernels/conv/depthwise_runs.h"

namespace ingot::INGOT_ISA {
namespace {

/// What the passes over a window are.
enum class Passes : u8 { kOne, kPlanes, kTurnsOfPlanes };

/// Each lane takes the value of the one before it in its ring.
template <int... Lane>
INGOT_INLINE Floats turn(Floats sums) {
    if constexpr (sizeof...(Lane) < kLanes) {
        return turn<Lane..., sizeof...(Lane)>(sums);
    } else {
        return __builtin_shufflevector(sums, sums, (Lane - Lane % kRing + (Lane + kRing - 1) % kRing)...);
    }
}

/// Adds up one run for one vector of channels. `add(sums, input, weights)` adds one window for each pixel.
template <Passes Kind, int Length, class Add>
INGOT_INLINE void add_passes(Floats (&sums)[Length][1], const Runs& runs, const float* input, i64 channel, i64 taps,
                             Add add) {
    const i64 turns = Kind == Passes::kTurnsOfPlanes ? runs.turns : 1;
    const i64 planes = Kind == Passes::kOne ? 1 : runs.planes;
#pragma nounroll
    for (i64 done = 0; done < turns; ++done) {
        // A vector that is one ring cannot swap with its neighbour, and does the neighbour's share instead.
        const i64 source = kLanes == kRing && done + kRing < turns ? channel ^ kRing : channel;
        if (done == kRing) {
            for_each_sum(sums, [](i64, i64, Floats& sum) { sum = swap_lanes<kRing>(sum); });
        }
        if (turns == 2) {
            for_each_sum(sums, [](i64, i64, Floats& sum) { sum = swap_lanes<1>(sum); });
        } else if (turns > 2) {
            for_each_sum(sums, [](i64, i64, Floats& sum) { sum = turn(sum); });
        }
        const float* weights = runs.weights + natural_div(source, kPanelWidth) * runs.panel_stride +
                               (source & (kPanelWidth - 1)) + done * runs.turn_step;
#pragma nounroll
        for (i64 plane = 0; plane < planes; ++plane) {
            add(sums, input + source + plane * runs.plane_step, weights + plane * taps * kPanelWidth);
        }
    }
}

/// Goes down before it goes across, so that the rows which windows share are still in the first-level cache.
template <Passes Kind, int Length, class Add>
INGOT_INLINE void compute_runs(const Convolution<float>& conv, const Runs& given, Add add) {
    const Runs runs = given;  // copies, which the stores cannot be suspected of changing
    const Axis<i64> down = conv.y;
    const Axis<i64> across = conv.x;
#pragma nounroll
    for (i64 x = 0; x < runs.pixels; x += Length) {
#pragma nounroll
        for (i64 y = 0; y < runs.rows; ++y) {
            const float* input = runs.input + y * down.stride * runs.row_stride + x * across.stride * runs.pixel_stride;
#pragma nounroll
            for (i64 channel = 0; channel < runs.pixel_stride; channel += kLanes) {
                Floats sums[Length][1] = {};
                add_passes<Kind>(sums, runs, input, channel, down.taps * across.taps, add);
                runs.outlet.put(sums, y * across.output + x, channel);
            }
        }
    }
}

/// Adds some neighbouring taps of a row. Loads each input pixel once for all the windows that it is in.
template <int Taps, int Stride, int Length>
INGOT_INLINE void slide(Floats (&sums)[Length][1], const float* input, i64 pixel_stride, const float* weights) {
#pragma GCC unroll 32
    for (int x = 0; x < (Length - 1) * Stride + Taps; ++x) {
        const Floats pixel = load(AllLanes{}, input + x * pixel_stride);
#pragma GCC unroll 8
        for (int tap = 0; tap < Taps; ++tap) {
            if (x >= tap && (x - tap) % Stride == 0 && (x - tap) / Stride < Length) {
                Floats& sum = sums[(x - tap) / Stride][0];
                sum = multiply_add(pixel, load(AllLanes{}, weights + tap * kPanelWidth), sum);
            }
        }
    }
}

template <int Taps, int Stride, int Length, Passes Kind = Passes::kOne>
void sliding_runs(const Convolution<float>& conv, const Runs& runs) {
    const i64 stride = runs.pixel_stride;
    const i64 row_step = conv.y.dilation * runs.row_stride;
    const i64 height = conv.y.taps;
    const auto add = [&](Floats(&sums)[Length][1], const float* input, const float* weights) INGOT_INLINE_LAMBDA {
#pragma nounroll
        for (i64 y = 0; y < height; ++y, weights += Taps * kPanelWidth, input += row_step) {
            slide<Taps, Stride>(sums, input, stride, weights);
        }
    };
    compute_runs<Kind, Length>(conv, runs, add);
}

/// For any number of touching taps.
template <int Length>
void wide_runs(const Convolution<float>& conv, const Runs& runs) {
    constexpr int kTogether = 4;
    const i64 stride = runs.pixel_stride;
    const i64 row_step = conv.y.dilation * runs.row_stride;
    const auto add = [&](Floats(&sums)[Length][1], const float* input, const float* weights) INGOT_INLINE_LAMBDA {
        for (i64 y = 0; y < conv.y.taps; ++y, weights += conv.x.taps * kPanelWidth, input += row_step) {
            i64 tap = 0;
#pragma nounroll
            for (; tap + kTogether <= conv.x.taps; tap += kTogether) {
                slide<kTogether, 1>(sums, input + tap * stride, stride, weights + tap * kPanelWidth);
            }
#pragma nounroll
            for (; tap < conv.x.taps; ++tap) {
                slide<1, 1>(sums, input + tap * stride, stride, weights + tap * kPanelWidth);
            }
        }
    };
    compute_runs<Passes::kOne, Length>(conv, runs, add);
}

template <int Length, Passes Kind = Passes::kOne>
void general_runs(const Convolution<float>& conv, const Runs& runs) {
    const i64 stride = runs.pixel_stride;
    const i64 row_step = conv.y.dilation * runs.row_stride;
    const auto add = [&](Floats(&sums)[Length][1], const float* window, const float* weights) INGOT_INLINE_LAMBDA {
        for (i64 y = 0; y < conv.y.taps; ++y) {
            for (i64 tap = 0; tap < conv.x.taps; ++tap, weights += kPanelWidth) {
                const float* input = window + y * row_step + tap * conv.x.dilation * stride;
#pragma GCC unroll 8
                for (int x = 0; x < Length; ++x) {
                    sums[x][0] = multiply_add(load(AllLanes{}, input + x * conv.x.stride * stride),
                                              load(AllLanes{}, weights), sums[x][0]);
                }
            }
        }
    };
    compute_runs<Kind, Length>(conv, runs, add);
}

template <int Length>
RunsFunction runs_function(const Axis<i64>& x, const Depthwise& how) {
    constexpr RunsFunction kSliding[3][2] = {{sliding_runs<3, 1, Length>, sliding_runs<3, 2, Length>},
                                             {sliding_runs<5, 1, Length>, sliding_runs<5, 2, Length>},
                                             {sliding_runs<7, 1, Length>, general_runs<Length>}};
    const bool common = (x.taps == 3 || x.taps == 5 || x.taps == 7) && x.stride <= 2 && x.dilation == 1;
    const bool is_commonest = common && x.taps == 3 && x.stride == 1;
    if (how.group_width > 1) {
        return is_commonest ? sliding_runs<3, 1, Length, Passes::kTurnsOfPlanes>
                            : general_runs<Length, Passes::kTurnsOfPlanes>;
    }
    if (how.z.taps > 1 || how.z.pad != 0 || how.z.reach(how.z.output) > how.z.input) {
        return is_commonest ? sliding_runs<3, 1, Length, Passes::kPlanes> : general_runs<Length, Passes::kPlanes>;
    }
    if (common) {
        return kSliding[x.taps / 2 - 1][x.stride - 1];
    }
    return x.stride == 1 && x.dilation == 1 ? wide_runs<Length> : general_runs<Length>;
}

}  // namespace

RunsKernel runs_kernel(const Axis<i64>& x, const Depthwise& how, i64 widest) {
    constexpr int kShorter = kDepthwiseRun - 1;
    if (ceil_div(widest, kShorter) == ceil_div(widest, kDepthwiseRun)) {
        return {.compute = runs_function<kShorter>(x, how), .length = kShorter};
    }
    return {.compute = runs_function<kDepthwiseRun>(x, how), .length = kDepthwiseRun};
}

}  // namespace ingot::INGOT_ISA
