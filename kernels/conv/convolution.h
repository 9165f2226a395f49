// What the kernels of two-dimensional convolutions share. The channels come last, and the result is a matrix with one
// row for each pixel.
#pragma once

#include "contract/axis.h"
#include "kernels/conv/pooling.h"
#include "kernels/matmul/product.h"

namespace ingot::INGOT_ISA {

/// Some of the channels of a batch of images. An input that was concatenated along its channels has several parts.
template <class T>
struct ImagePart {
    const T* data;
    i64 channels;
    i64 image_stride;
    i64 row_stride;
    i64 pixel_stride;
    i64 channel_stride;  // 1, unless the few channels of a picture lie in planes

    INGOT_INLINE const T* pixel(i64 image, i64 y, i64 x) const {
        return data + image * image_stride + y * row_stride + x * pixel_stride;
    }
};

template <class T>
struct Convolution {
    const ImagePart<T>* parts;
    i64 part_count;
    i64 images;
    Axis<i64> y;
    Axis<i64> x;
    i64 channels;  // these two count within one group
    i64 filters;
    i64 groups;
    Partition partition;
    T padding = 0;
    u8 flip = 0;                       // the bit that makes signed bytes unsigned as they are copied
    const Pooling* pooling = nullptr;  // for the kernels that say so
};

/// A rectangle of one image. In the input it may reach into the padding.
struct Region {
    i64 image;
    i64 top;
    i64 height;
    i64 left;
    i64 width;
};

/// How a kernel cuts each output image into blocks: bands of rows, and those into pieces if the rows are long.
struct Strips {
    i64 bands;
    i64 pieces;

    /// In squares of pixels with that side.
    template <class T>
    INGOT_INLINE Region outputs_of(const Convolution<T>& conv, i64 block, i64 side = 1) const {
        const i64 height = conv.y.output / side;
        const i64 width = conv.x.output / side;
        const i64 piece = block % pieces;
        const i64 band = block / pieces % bands;
        const i64 top = height * band / bands;
        const i64 left = width * piece / pieces;
        return {.image = block / pieces / bands,
                .top = top,
                .height = height * (band + 1) / bands - top,
                .left = left,
                .width = width * (piece + 1) / pieces - left};
    }
};

template <class T>
INGOT_INLINE Region inputs_under(const Convolution<T>& conv, const Region& outputs) {
    return {.image = outputs.image,
            .top = conv.y.start(outputs.top),
            .height = conv.y.reach(outputs.height),
            .left = conv.x.start(outputs.left),
            .width = conv.x.reach(outputs.width)};
}

// staging.cpp has these, for floats and bytes.
/// Fills the padding in a copy of `region` that has `pixel_stride` elements for each pixel. Returns the rest.
template <class T>
Region fill_padding(const Convolution<T>& conv, const Region& region, T* copy, i64 pixel_stride);
/// Copies `count` channels of `region` from `first` on, padding included.
template <class T>
void stage(const Convolution<T>& conv, const Region& region, i64 first, i64 count, T* copy, i64 pixel_stride);

}  // namespace ingot::INGOT_ISA
