// Position-sensitive RoiAlign and RoI pooling, in planes: each bin of each pooled channel has a plane of its own.
//
// Going forward a unit of work is a region. Going backward it is a row of bins, which shares no plane with another.
#pragma once

#include "kernels/vision/roi_align.h"
#include "kernels/vision/roi_pool.h"

namespace ingot::INGOT_ISA {

/// Calls `visit(bin, pixels)` for each bin in the rows `[first, last)` of a region's grid, where `pixels(use)` calls
/// `use(pixel, weight)` for each pixel of that bin.
struct SampledBins {
    i64 ratio;

    template <class T, class Image, class Grid, class Visit>
    INGOT_INLINE void operator()(const Task& task, const Roi<T>& region, const Image& image, const Grid& grid,
                                 i64 first, i64 last, Visit visit) const {
        for_each_bin(task, region, image, grid, {.ratio = ratio, .aligned = true}, first, last,
                     [&](i64 bin, const Taps<T>& rows, const Taps<T>& columns) {
                         visit(bin,
                               [&](auto use) INGOT_INLINE_LAMBDA { for_each_tap(rows, columns, image.width, use); });
                     });
    }
};

/// The same for bins of whole pixels. As in torchvision, none reaches the image's last row or column.
struct RoundedBins {
    template <class T, class Image, class Grid, class Visit>
    INGOT_INLINE void operator()(const Task& /*task*/, const Roi<T>& region, const Image& image, const Grid& grid,
                                 i64 first, i64 last, Visit visit) const {
        const RoundedAxis<T> down(region.top, region.bottom, false, grid.height, image.height - 1);
        const RoundedAxis<T> across(region.left, region.right, false, grid.width, image.width - 1);
        for (i64 row = first; row < last; ++row) {
            const PixelRange rows = down[row];
            for (i64 column = 0; column < grid.width; ++column) {
                const PixelRange columns = across[column];
                const T weight = 1 / static_cast<T>(max(rows.length() * columns.length(), 1));
                visit(row * grid.width + column, [&](auto use) INGOT_INLINE_LAMBDA {
                    for (i64 y = rows.first; y < rows.last; ++y) {
                        for (i64 x = columns.first; x < columns.last; ++x) {
                            use(y * image.width + x, weight);
                        }
                    }
                });
            }
        }
    }
};

/// Calls `body.operator()<Count>(channel)` so as to cover `channels`. A bin's loops are short and of changing length,
/// so it pays to run them once for several channels.
template <class Body>
INGOT_INLINE void for_each_channel_group(i64 channels, Body body) {
    i64 channel = 0;
    for (; channel + 8 <= channels; channel += 8) {
        body.template operator()<8>(channel);
    }
    for (; channel + 2 <= channels; channel += 2) {
        body.template operator()<2>(channel);
    }
    if (channel < channels) {
        body.template operator()<1>(channel);
    }
}

template <class T, class Bins>
void pool_by_position(const Task& task, Images<const T> images, Rois<T> regions, Bins bins, Images<T> pooled, i64 begin,
                      i64 end) {
    const i64 stride = pooled.pixels() * images.pixels();
    Roi<T> region;
    for (i64 index = begin; index < end && regions.read(task, index, images.count, region); ++index) {
        bins(task, region, images, pooled, 0, pooled.height, [&](i64 bin, auto pixels) {
            for_each_channel_group(pooled.channels, [&]<int Count>(i64 channel) INGOT_INLINE_LAMBDA {
                const T* const planes = images.at(region.image, 0, bin) + channel * stride;
                T sums[Count] = {};
                pixels([&](i64 pixel, T weight) INGOT_INLINE_LAMBDA {
                    for (int part = 0; part < Count; ++part) {
                        sums[part] += planes[part * stride + pixel] * weight;
                    }
                });
                for (int part = 0; part < Count; ++part) {
                    *pooled.at(index, bin, channel + part) = sums[part];
                }
            });
        });
    }
}

template <class T, class Bins>
void spread_by_position(const Task& task, Images<const T> pooled, Rois<T> regions, Bins bins, Images<T> images,
                        i64 begin, i64 end) {
    const i64 stride = pooled.pixels() * images.pixels();
    for (i64 row = begin; row < end; ++row) {
        for (i64 group = 0; group < images.count * pooled.channels; ++group) {
            __builtin_memset(images.at(0, 0, row * pooled.width) + group * stride, 0,
                             pooled.width * images.pixels() * sizeof(T));
        }
        Roi<T> region;
        for (i64 index = 0; index < pooled.count && regions.read(task, index, images.count, region); ++index) {
            bins(task, region, images, pooled, row, row + 1, [&](i64 bin, auto pixels) {
                for_each_channel_group(pooled.channels, [&]<int Count>(i64 channel) INGOT_INLINE_LAMBDA {
                    T* const planes = images.at(region.image, 0, bin) + channel * stride;
                    T gradients[Count];
                    for (int part = 0; part < Count; ++part) {
                        gradients[part] = *pooled.at(index, bin, channel + part);
                    }
                    pixels([&](i64 pixel, T weight) INGOT_INLINE_LAMBDA {
                        for (int part = 0; part < Count; ++part) {
                            planes[part * stride + pixel] += gradients[part] * weight;
                        }
                    });
                });
            });
        }
    }
}

}  // namespace ingot::INGOT_ISA
