// What the kernels share that pool regions of images into a fixed grid of bins. Channels go in the lanes of a vector.
#pragma once

#include "contract/task.h"
#include "kernels/math/arithmetic.h"

namespace ingot::INGOT_ISA {

/// A batch of images, or of pooled regions. Models keep the channels last; the vision library's callers have planes.
template <class T>
struct Images {
    T* data;
    i64 count;
    i64 channels;
    i64 height;
    i64 width;
    bool planar = false;

    i64 pixels() const { return height * width; }
    i64 pixel_stride() const { return planar ? 1 : channels; }
    i64 channel_stride() const { return planar ? pixels() : 1; }
    /// A pixel is numbered `y * width + x`.
    T* at(i64 image, i64 pixel, i64 channel) const {
        return data + image * channels * pixels() + pixel * pixel_stride() + channel * channel_stride();
    }
};

template <class Lanes, class T>
INGOT_INLINE void store_strided(Lanes lanes, T* address, i64 stride, Vec<T> vector) {
    if (stride == 1) {
        store(lanes, address, vector);
        return;
    }
    for (int lane = 0; lane < lanes.count; ++lane) {
        address[lane * stride] = vector[lane];
    }
}

/// In the pixels of the image.
template <class T>
struct Roi {
    i64 image;
    T left;
    T top;
    T right;
    T bottom;
};

/// Rows of five: the image's index, then the corners x1, y1, x2, y2 in units of `1 / scale` pixels.
template <class T>
struct Rois {
    const T* rows;
    T scale;

    /// Raises a fault and returns false if the row has no meaning.
    bool read(const Task& task, i64 index, i64 image_count, Roi<T>& region) const {
        constexpr T kFarthest = 0x1p40;  // sums and multiples of coordinates still fit in i64
        const T* row = rows + 5 * index;
        if (!(row[0] > -1 && row[0] < static_cast<T>(image_count))) {
            return raise<bool>(task, "a region's batch index is {}, but the batch has {} images", convert<i64>(row[0]),
                               image_count);
        }
        region = {static_cast<i64>(row[0]), row[1] * scale, row[2] * scale, row[3] * scale, row[4] * scale};
        return abs(region.left) + abs(region.top) + abs(region.right) + abs(region.bottom) < kFarthest ||
               raise<bool>(task, "region {} has a corner that is NaN, infinite or beyond 2^40 pixels", index);
    }
};

}  // namespace ingot::INGOT_ISA
