// The gradients of RoiAlign and RoI pooling, in planes. A unit of work owns some channels and visits the regions in
// order, so no two threads add to one pixel and the sums do not depend on their number.
#pragma once

#include "kernels/vision/roi_align.h"

namespace ingot::INGOT_ISA {

/// Copies `rows` by `columns` elements so that rows become columns.
template <class T>
void copy_transposed(const T* from, i64 from_stride, T* to, i64 to_stride, i64 rows, i64 columns) {
    constexpr i64 kTile = 8;  // few enough lines for one set of the cache, should a stride be a power of two
    for (i64 top = 0; top < rows; top += kTile) {
        for (i64 column = 0; column < columns; ++column) {
            for (i64 row = top; row < min(top + kTile, rows); ++row) {
                to[column * to_stride + row] = from[row * from_stride + column];
            }
        }
    }
}

/// A unit is `Block` channels of one image. They are summed with the channels last, in `sums`.
template <i64 Block, class T>
void roi_align_backward(const Task& task, Images<const T> pooled, Rois<T> regions, Sampling sampling, Images<T> images,
                        T* sums, i64 begin, i64 end) {
    const i64 blocks = ceil_div(images.channels, Block);
    for (i64 unit = begin; unit < end; ++unit) {
        const i64 image = unit / blocks;
        const i64 first = unit % blocks * Block;
        const i64 channels = min(Block, images.channels - first);
        __builtin_memset(sums, 0, images.pixels() * Block * sizeof(T));
        Roi<T> region;
        for (i64 index = 0; index < pooled.count && regions.read(task, index, images.count, region); ++index) {
            const auto spread = [&](i64 bin, const Taps<T>& rows, const Taps<T>& columns) {
                for_each_vector(0, channels, [&](auto lanes, i64 channel) {
                    const Vec<T> gradient = load(lanes, pooled.at(index, bin, first + channel), pooled.pixels());
                    for_each_tap(rows, columns, images.width, [&](i64 pixel, T weight) INGOT_INLINE_LAMBDA {
                        T* const sum = sums + pixel * Block + channel;
                        store(AllLanes{}, sum, load(AllLanes{}, sum) + gradient * weight);
                    });
                });
            };
            if (region.image == image) {
                for_each_bin(task, region, images, pooled, sampling, 0, pooled.height, spread);
            }
        }
        constexpr i64 kStrip = 128;
        for (i64 pixel = 0; pixel < images.pixels(); pixel += kStrip) {
            for (i64 channel = 0; channel < channels; ++channel) {
                copy_transposed(sums + pixel * Block + channel, Block, images.at(image, pixel, first + channel), 0,
                                min(kStrip, images.pixels() - pixel), 1);
            }
        }
    }
}

/// A unit is one channel. `winners` is what `roi_pool` gave.
template <class T>
void roi_pool_backward(const Task& task, Images<const T> pooled, Rois<T> regions, const i32* winners, Images<T> images,
                       i64 begin, i64 end) {
    constexpr i64 kTogether = 2;  // their planes stay in the cache
    constexpr i64 kAhead = 4;     // regions, which lie too far apart for the processor to foresee
    const i64 pixels = images.pixels();
    const i64 bins = pooled.pixels();
    for (i64 first = begin; first < end; first += kTogether) {
        const i64 channels = min(kTogether, end - first);
        for (i64 image = 0; image < images.count; ++image) {
            __builtin_memset(images.at(image, 0, first), 0, channels * pixels * sizeof(T));
        }
        Roi<T> region;
        for (i64 index = 0; index < pooled.count && regions.read(task, index, images.count, region); ++index) {
            const i64 later = pooled.at(min(index + kAhead, pooled.count - 1), 0, first) - pooled.data;
            for (i64 offset = 0; offset < channels * bins; offset += 64 / sizeof(T)) {
                __builtin_prefetch(pooled.data + later + offset);
                __builtin_prefetch(winners + later + offset);
            }
            for (i64 channel = first; channel < first + channels; ++channel) {
                T* const plane = images.at(region.image, 0, channel);
                const i64 start = pooled.at(index, 0, channel) - pooled.data;
                for (i64 bin = start; bin < start + bins; ++bin) {
                    if (const i64 pixel = winners[bin]; pixel >= 0 && pixel < pixels) {
                        plane[pixel] += pooled.data[bin];
                    } else if (pixel != -1) {
                        raise<bool>(task, "argmax holds {}, but an image has {} pixels", pixel, pixels);
                    }
                }
            }
        }
    }
}

}  // namespace ingot::INGOT_ISA
