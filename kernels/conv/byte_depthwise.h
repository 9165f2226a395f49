// Depthwise convolution of bytes. It is compiled for each layer, whose window is then unrolled.
#pragma once

#include "kernels/conv/convolution.h"
#include "kernels/simd/byte_products.h"

namespace ingot::INGOT_ISA {

constexpr i64 kByteRun = 7;  // neighbouring pixels that are computed together

/// The last run of a row reads beyond its end, and the last vector beyond its pixel.
template <class N>
N byte_depthwise_scratch(const Axis<N>& y, const Axis<N>& x, const N& height, const N& width, i64 channels) {
    return (y.reach(height) * x.reach(width) + kByteRun * x.stride) * channels + kCacheLine;
}

/// Adds the windows of neighbouring pixels. Once this is unrolled, a byte that several of them read is widened once.
template <int Pixels>
INGOT_INLINE void add_depthwise_windows(Ints (&sums)[Pixels], const Convolution<u8>& conv, const u8* window, i64 pitch,
                                        const i32* weights, i64 tap_stride) {
    for (i64 y = 0; y < conv.y.taps; ++y, window += conv.y.dilation * pitch) {
#pragma GCC unroll 7
        for (i64 x = 0; x < conv.x.taps; ++x, weights += tap_stride) {
#pragma GCC unroll 8
            for (i64 pixel = 0; pixel < Pixels; ++pixel) {
                const u8* bytes = window + (x * conv.x.dilation + pixel * conv.x.stride) * conv.filters;
                // A pixel's high half is zero, so only the low halves count.
                sums[pixel] += multiply_halves(convert<i32>(load(AllLanes{}, bytes)), load(AllLanes{}, weights));
            }
        }
    }
}

/// A unit is a strip. `weights` is `[tap][channel]` and, like `totals`, has its channels padded to whole panels.
template <class Result, class Finish>
INGOT_INLINE void convolve_byte_depthwise(const Convolution<u8> conv, Strips strips, const i32* weights,
                                          const i32* totals, Result* output, Finish finish, const Task& task, i64 begin,
                                          i64 end) {
    const i64 padded_channels = ceil_div(conv.filters, kPanelWidth) * kPanelWidth;
    u8* const copy = static_cast<u8*>(task.scratch);
    for (i64 unit = begin; unit < end; ++unit) {
        const Region strip = strips.outputs_of(conv, unit);
        const Region region = inputs_under(conv, strip);
        stage(Convolution<u8>(conv), region, 0, conv.filters, copy,
              conv.filters);  // a copy, so that `conv` stays constant
        const i64 pitch = region.width * conv.filters;
        for (i64 y = 0; y < strip.height; ++y) {
            for (i64 x = 0; x < strip.width; x += kByteRun) {
                const u8* window = copy + y * conv.y.stride * pitch + x * conv.x.stride * conv.filters;
                const i64 first_pixel = (strip.image * conv.y.output + strip.top + y) * conv.x.output + strip.left + x;
                for_each_vector(0, conv.filters, [&](auto lanes, i64 channel) INGOT_INLINE_LAMBDA {
                    Ints sums[kByteRun];
                    for (Ints& sum : sums) {
                        sum = load(AllLanes{}, totals + channel) * -i32{conv.padding};
                    }
                    add_depthwise_windows(sums, conv, window + channel, pitch, weights + channel, padded_channels);
#pragma GCC unroll 8
                    for (i64 step = 0; step < kByteRun; ++step) {
                        if (x + step < strip.width) {
                            const i64 pixel = first_pixel + step;
                            store(lanes, output + pixel * conv.filters + channel,
                                  finish(lanes, pixel, channel, sums[step]));
                        }
                    }
                });
            }
        }
    }
}

}  // namespace ingot::INGOT_ISA
