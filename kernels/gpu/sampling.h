// Where RoiAlign samples an image, for models and for the vision library. kernels/vision/roi_align.h defines the
// results.
#pragma once

#include "kernels/gpu/portable.h"

GPU_FUNCTION i64 rounded_up(float value) {
    const i64 whole = (i64)value;
    return whole + ((float)whole < value ? 1 : 0);
}

/// The samples along one axis of a bin. The steps `[first, last)` are those on the image, in rising order.
typedef struct {
    float origin;
    float length;
    i64 count;
    i64 first;
    i64 last;
    i32 extent;
} Samples;

GPU_FUNCTION float position_of(const Samples* samples, i64 step) {
    const i64 sample = samples->length < 0 ? samples->count - 1 - step : step;
    return samples->origin + ((float)sample + 0.5F) * samples->length / (float)samples->count;
}

/// The first step that lies above `limit`, or at it if `inclusive`. A region may be far larger than the image.
GPU_FUNCTION i64 first_step_past(const Samples* samples, float limit, bool inclusive) {
    i64 first = 0;
    for (i64 last = samples->count; first < last;) {
        const i64 middle = first + ((last - first) >> 1);
        const float position = position_of(samples, middle);
        if (position > limit || (inclusive && position == limit)) {
            last = middle;
        } else {
            first = middle + 1;
        }
    }
    return first;
}

GPU_FUNCTION Samples sample_axis(float low, float high, i32 bin, i64 bins, i64 extent, i64 ratio, bool aligned) {
    const float shift = aligned ? 0.5F : 0;
    const float start = low - shift;
    const float length = (high - shift) - start;
    Samples samples;
    samples.length = (aligned ? length : GPU_MAX(length, 1.0F)) / (float)bins;
    samples.origin = start + (float)bin * samples.length;
    samples.count = ratio > 0 ? ratio : GPU_MAX(rounded_up(samples.length), (i64)0);
    samples.extent = (i32)extent;
    const bool is_inside =
        samples.length >= 0 && samples.origin >= -1 && samples.origin + samples.length < (float)extent;
    samples.first = is_inside ? 0 : first_step_past(&samples, -1, true);
    samples.last = is_inside ? samples.count : first_step_past(&samples, (float)extent, false);
    samples.last = extent > 0 ? samples.last : 0;
    return samples;
}

/// The two pixels around a sample, and the share of the upper.
typedef struct {
    i32 lower;
    i32 upper;
    float fraction;
} Taps;

GPU_FUNCTION Taps taps_of(const Samples* samples, i64 step) {
    const float position = GPU_MAX(position_of(samples, step), 0.0F);
    Taps taps;
    taps.lower = position < (float)(samples->extent - 1) ? (i32)position : samples->extent - 1;
    taps.upper = GPU_MIN(taps.lower + 1, samples->extent - 1);
    taps.fraction = taps.lower == taps.upper ? 0 : position - (float)taps.lower;
    return taps;
}

GPU_FUNCTION float between(float lower, float upper, float fraction) {
    return (1 - fraction) * lower + fraction * upper;
}

GPU_FUNCTION float share_of_sample(const Samples* down, const Samples* across) {
    return 1 / GPU_MAX((float)down->count * (float)across->count, 1.0F);
}

/// The mean of a bin's samples in one channel, whose pixels lie `stride` apart.
GPU_FUNCTION float mean_of_samples(const Samples* down, const Samples* across, GPU_GLOBAL const float* channel,
                                   i64 stride) {
    float sum = 0;
    for (i64 row = down->first; row < down->last; ++row) {
        const Taps y = taps_of(down, row);
        GPU_GLOBAL const float* const top = channel + y.lower * stride * across->extent;
        GPU_GLOBAL const float* const bottom = channel + y.upper * stride * across->extent;
        for (i64 column = across->first; column < across->last; ++column) {
            const Taps x = taps_of(across, column);
            sum += between(between(top[x.lower * stride], top[x.upper * stride], x.fraction),
                           between(bottom[x.lower * stride], bottom[x.upper * stride], x.fraction), y.fraction);
        }
    }
    return sum * share_of_sample(down, across);
}
