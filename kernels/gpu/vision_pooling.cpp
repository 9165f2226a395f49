// The vision library's pooling of regions, in planes. kernels/vision/roi_align.h and kernels/vision/roi_pool.h define
// the results.
//
// A thread has one bin of one region, for a few channels. Going backward, threads add to the pixels atomically.
#include "kernels/gpu/sampling.h"
#include "kernels/gpu/vision_constants.h"

/// Every kernel's sizes. With `by_position`, each bin of each pooled channel has a plane of its own.
#define POOLING_SIZES                                                                                               \
    i64 image_count, i64 height, i64 width, i64 region_count, i64 channels, i64 rows, i64 columns, i64 by_position, \
        i64 scale_bits
#define FIND_BIN(bin)                                                                                                  \
    find_bin(bin, fault, regions, image_count, (height) * (width), region_count, channels, rows, columns, by_position, \
             float_of_bits(scale_bits))

typedef struct {
    float left;
    float top;
    float right;
    float bottom;
    i32 row;
    i32 column;
    i32 channels;  // how many this thread has
    i64 plane;     // where its first channel is in the images
    i64 plane_stride;
    i64 pooled;  // and in the pooled tensor
    i64 pooled_stride;
} Bin;

GPU_FUNCTION float magnitude_of(float value) { return float_of_bits(bits_of_float(value) & 0x7FFFFFFFU); }

/// Atomic. OpenCL 1.2 has that only for integers.
GPU_FUNCTION void add_to(GPU_GLOBAL float* address, float value) {
#ifdef __OPENCL_VERSION__
    volatile __global u32* bits = (volatile __global u32*)address;
    u32 expected;
    u32 found = 0;
    do {
        expected = found;
        found = atomic_cmpxchg(bits, expected, bits_of_float(float_of_bits(expected) + value));
    } while (found != expected);
#else
    __asm__ volatile("red.add.f32 [%0], %1;" : : "l"(address), "f"(value) : "memory");
#endif
}

/// False if this thread has no bin, or its region has no meaning.
GPU_FUNCTION bool find_bin(Bin* bin, GPU_GLOBAL Fault* fault, GPU_GLOBAL const float* regions, i64 image_count,
                           i64 pixels, i64 region_count, i64 channels, i64 rows, i64 columns, i64 by_position,
                           float scale) {
    const i64 bins = rows * columns;
    const i64 groups = (channels + kVisionChannels - 1) / kVisionChannels;
    const i64 index = (i64)block_x() * kVisionThreads + thread_index();
    const i64 place = index % bins;
    const i64 channel = index / bins % groups * kVisionChannels;
    const i64 region = index / bins / groups;
    if (region >= region_count) {
        return false;
    }
    GPU_GLOBAL const float* given = regions + 5 * region;
    if (!(given[0] > -1 && given[0] < (float)image_count)) {
        raise_fault(fault, kBadBatchIndex, magnitude_of(given[0]) < 0x1p62F ? (i64)given[0] : 0, image_count);
        return false;
    }
    bin->left = given[1] * scale;
    bin->top = given[2] * scale;
    bin->right = given[3] * scale;
    bin->bottom = given[4] * scale;
    if (!(magnitude_of(bin->left) + magnitude_of(bin->top) + magnitude_of(bin->right) + magnitude_of(bin->bottom) <
          0x1p40F)) {
        raise_fault(fault, kBadCorner, region, 0);
        return false;
    }
    bin->row = (i32)(place / columns);
    bin->column = (i32)(place % columns);
    bin->channels = (i32)GPU_MIN(channels - channel, (i64)kVisionChannels);
    bin->plane_stride = by_position != 0 ? bins * pixels : pixels;
    bin->plane = ((i64)given[0] * channels + channel) * bin->plane_stride + (by_position != 0 ? place * pixels : 0);
    bin->pooled_stride = bins;
    bin->pooled = (region * channels + channel) * bins + place;
    return true;
}

GPU_RESIDENT_KERNEL(kVisionThreads, 4)
roi_align(GPU_BUFFER(Fault, fault), GPU_BUFFER(const float, regions), GPU_BUFFER(const float, images),
          GPU_BUFFER(float, pooled), POOLING_SIZES, i64 sampling_ratio, i64 aligned) {
    GPU_OPEN(Fault, fault);
    GPU_OPEN(const float, regions);
    GPU_OPEN(const float, images);
    GPU_OPEN(float, pooled);
    Bin bin;
    if (!FIND_BIN(&bin)) {
        return;
    }
    const Samples down = sample_axis(bin.top, bin.bottom, bin.row, rows, height, sampling_ratio, aligned != 0);
    const Samples across = sample_axis(bin.left, bin.right, bin.column, columns, width, sampling_ratio, aligned != 0);
    const float share = share_of_sample(&down, &across);
    float sums[kVisionChannels] = {0};
    for (i64 row = down.first; row < down.last; ++row) {
        const Taps y = taps_of(&down, row);
        for (i64 column = across.first; column < across.last; ++column) {
            const Taps x = taps_of(&across, column);
            const i32 top = y.lower * (i32)width;
            const i32 bottom = y.upper * (i32)width;
            GPU_UNROLL
            for (i32 channel = 0; channel < kVisionChannels; ++channel) {
                if (channel < bin.channels) {
                    GPU_GLOBAL const float* plane = images + bin.plane + channel * bin.plane_stride;
                    sums[channel] +=
                        between(between(plane[top + x.lower], plane[top + x.upper], x.fraction),
                                between(plane[bottom + x.lower], plane[bottom + x.upper], x.fraction), y.fraction);
                }
            }
        }
    }
    GPU_UNROLL
    for (i32 channel = 0; channel < kVisionChannels; ++channel) {
        if (channel < bin.channels) {
            pooled[bin.pooled + channel * bin.pooled_stride] = sums[channel] * share;
        }
    }
}

GPU_RESIDENT_KERNEL(kVisionThreads, 4)
roi_align_backward(GPU_BUFFER(Fault, fault), GPU_BUFFER(const float, regions), GPU_BUFFER(float, images),
                   GPU_BUFFER(const float, pooled), POOLING_SIZES, i64 sampling_ratio, i64 aligned) {
    GPU_OPEN(Fault, fault);
    GPU_OPEN(const float, regions);
    GPU_OPEN(float, images);
    GPU_OPEN(const float, pooled);
    Bin bin;
    if (!FIND_BIN(&bin)) {
        return;
    }
    const Samples down = sample_axis(bin.top, bin.bottom, bin.row, rows, height, sampling_ratio, aligned != 0);
    const Samples across = sample_axis(bin.left, bin.right, bin.column, columns, width, sampling_ratio, aligned != 0);
    const float share = share_of_sample(&down, &across);
    for (i64 row = down.first; row < down.last; ++row) {
        const Taps y = taps_of(&down, row);
        for (i64 column = across.first; column < across.last; ++column) {
            const Taps x = taps_of(&across, column);
            for (i32 channel = 0; channel < bin.channels; ++channel) {
                const float gradient = pooled[bin.pooled + channel * bin.pooled_stride] * share;
                GPU_GLOBAL float* top = images + bin.plane + channel * bin.plane_stride + y.lower * width;
                GPU_GLOBAL float* bottom = top + (y.upper - y.lower) * width;
                add_to(top + x.lower, gradient * (1 - y.fraction) * (1 - x.fraction));
                add_to(top + x.upper, gradient * (1 - y.fraction) * x.fraction);
                add_to(bottom + x.lower, gradient * y.fraction * (1 - x.fraction));
                add_to(bottom + x.upper, gradient * y.fraction * x.fraction);
            }
        }
    }
}

/// The whole pixels `[first, last)` along one axis of a bin.
typedef struct {
    i32 first;
    i32 last;
} Span;

/// Halves go away from zero.
GPU_FUNCTION i64 nearest_pixel(float value) {
    const i64 whole = (i64)value;
    return whole + (i64)(2 * (value - (float)whole));
}

/// As in torchvision, a position-sensitive region lacks its last pixel, and never reaches the image's last.
GPU_FUNCTION Span round_axis(float low, float high, i32 bin, i64 bins, i64 extent, i64 by_position) {
    const i64 start = nearest_pixel(low);
    const float length = (float)GPU_MAX(nearest_pixel(high) - start + 1 - by_position, (i64)1) / (float)bins;
    const i64 first = GPU_MIN(start + (i64)((float)bin * length), extent - by_position);
    const i64 last = GPU_MIN(start + rounded_up((float)(bin + 1) * length), extent - by_position);
    Span span;
    span.first = (i32)GPU_MAX(first, (i64)0);
    span.last = (i32)GPU_MAX(last, (i64)span.first);
    return span;
}

/// Without `keeps_winners`, `winners` is not touched.
GPU_RESIDENT_KERNEL(kVisionThreads, 4)
roi_pool(GPU_BUFFER(Fault, fault), GPU_BUFFER(const float, regions), GPU_BUFFER(const float, images),
         GPU_BUFFER(float, pooled), GPU_BUFFER(i32, winners), POOLING_SIZES, i64 keeps_winners) {
    GPU_OPEN(Fault, fault);
    GPU_OPEN(const float, regions);
    GPU_OPEN(const float, images);
    GPU_OPEN(float, pooled);
    GPU_OPEN(i32, winners);
    Bin bin;
    if (!FIND_BIN(&bin)) {
        return;
    }
    const Span down = round_axis(bin.top, bin.bottom, bin.row, rows, height, 0);
    const Span across = round_axis(bin.left, bin.right, bin.column, columns, width, 0);
    for (i32 channel = 0; channel < bin.channels; ++channel) {
        GPU_GLOBAL const float* plane = images + bin.plane + channel * bin.plane_stride;
        float best = down.first < down.last && across.first < across.last ? -0x1.FFFFFEp127F : 0;
        i32 winner = -1;
        for (i32 y = down.first; y < down.last; ++y) {
            for (i32 pixel = y * (i32)width + across.first; pixel < y * (i32)width + across.last; ++pixel) {
                if (plane[pixel] > best) {
                    best = plane[pixel];
                    winner = pixel;
                }
            }
        }
        pooled[bin.pooled + channel * bin.pooled_stride] = best;
        if (keeps_winners != 0) {
            winners[bin.pooled + channel * bin.pooled_stride] = winner;
        }
    }
}

GPU_RESIDENT_KERNEL(kVisionThreads, 4)
roi_pool_backward(GPU_BUFFER(Fault, fault), GPU_BUFFER(const float, regions), GPU_BUFFER(float, images),
                  GPU_BUFFER(const float, pooled), GPU_BUFFER(const i32, winners), POOLING_SIZES) {
    GPU_OPEN(Fault, fault);
    GPU_OPEN(const float, regions);
    GPU_OPEN(float, images);
    GPU_OPEN(const float, pooled);
    GPU_OPEN(const i32, winners);
    Bin bin;
    if (!FIND_BIN(&bin)) {
        return;
    }
    for (i32 channel = 0; channel < bin.channels; ++channel) {
        const i64 place = bin.pooled + channel * bin.pooled_stride;
        const i32 pixel = winners[place];
        if (pixel >= 0 && pixel < height * width) {
            add_to(images + bin.plane + channel * bin.plane_stride + pixel, pooled[place]);
        } else if (pixel != -1) {
            raise_fault(fault, kBadWinner, pixel, height * width);
        }
    }
}

GPU_FUNCTION float share_of_pixel(Span down, Span across) {
    return 1 / (float)GPU_MAX((down.last - down.first) * (across.last - across.first), 1);
}

GPU_RESIDENT_KERNEL(kVisionThreads, 4)
ps_roi_pool(GPU_BUFFER(Fault, fault), GPU_BUFFER(const float, regions), GPU_BUFFER(const float, images),
            GPU_BUFFER(float, pooled), POOLING_SIZES) {
    GPU_OPEN(Fault, fault);
    GPU_OPEN(const float, regions);
    GPU_OPEN(const float, images);
    GPU_OPEN(float, pooled);
    Bin bin;
    if (!FIND_BIN(&bin)) {
        return;
    }
    const Span down = round_axis(bin.top, bin.bottom, bin.row, rows, height, 1);
    const Span across = round_axis(bin.left, bin.right, bin.column, columns, width, 1);
    for (i32 channel = 0; channel < bin.channels; ++channel) {
        float sum = 0;
        for (i32 y = down.first; y < down.last; ++y) {
            for (i32 x = across.first; x < across.last; ++x) {
                sum += images[bin.plane + channel * bin.plane_stride + y * width + x];
            }
        }
        pooled[bin.pooled + channel * bin.pooled_stride] = sum * share_of_pixel(down, across);
    }
}

GPU_RESIDENT_KERNEL(kVisionThreads, 4)
ps_roi_pool_backward(GPU_BUFFER(Fault, fault), GPU_BUFFER(const float, regions), GPU_BUFFER(float, images),
                     GPU_BUFFER(const float, pooled), POOLING_SIZES) {
    GPU_OPEN(Fault, fault);
    GPU_OPEN(const float, regions);
    GPU_OPEN(float, images);
    GPU_OPEN(const float, pooled);
    Bin bin;
    if (!FIND_BIN(&bin)) {
        return;
    }
    const Span down = round_axis(bin.top, bin.bottom, bin.row, rows, height, 1);
    const Span across = round_axis(bin.left, bin.right, bin.column, columns, width, 1);
    for (i32 channel = 0; channel < bin.channels; ++channel) {
        const float gradient = pooled[bin.pooled + channel * bin.pooled_stride] * share_of_pixel(down, across);
        for (i32 y = down.first; y < down.last; ++y) {
            for (i32 x = across.first; x < across.last; ++x) {
                add_to(images + bin.plane + channel * bin.plane_stride + y * width + x, gradient);
            }
        }
    }
}
