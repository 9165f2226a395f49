// Two-dimensional convolutions with the channels last. The result is a matrix with one row for each pixel.
#pragma once

#include "kernels/product.h"

namespace ingot::INGOT_ISA {

/// Some of the channels of a batch of images. An input that was concatenated along its channels has several parts.
struct ImagePart {
    const float* data;
    i64 channels;
    i64 image_stride;
    i64 row_stride;
    i64 pixel_stride;
    i64 channel_stride;  // 1, except for the planar method

    INGOT_INLINE const float* pixel(i64 image, i64 y, i64 x) const {
        return data + image * image_stride + y * row_stride + x * pixel_stride;
    }
};

struct Axis {
    i64 input;
    i64 output;
    i64 taps;
    i64 stride;
    i64 dilation;
    i64 pad;

    /// Where the window of an output position starts, and how much input `count` neighbouring windows cover.
    INGOT_INLINE i64 start(i64 position) const { return position * stride - pad; }
    INGOT_INLINE i64 reach(i64 count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
};

struct Convolution {
    const ImagePart* parts;
    i64 part_count;
    i64 images;
    Axis y;
    Axis x;
    i64 channels;  // these two count within one group
    i64 filters;
    i64 groups;
    Weights weights;  // narrow only for the direct methods
    Partition partition;
};

/// A rectangle of one image. In the input it may reach into the padding.
struct Region {
    i64 image;
    i64 top;
    i64 height;
    i64 left;
    i64 width;
};

/// Zeroes the padding in a copy of `region` that has `pixel_stride` floats for each pixel. Returns the rest.
Region clear_padding(const Convolution& conv, const Region& region, float* copy, i64 pixel_stride);
/// Copies `count` channels of `region` from `first` on, padding included.
void stage(const Convolution& conv, const Region& region, i64 first, i64 count, float* copy, i64 pixel_stride);

// In each direct method the weights are `[groups][panels][taps and channels][16]`, and no patch matrix is made.

/// Reads the input where it lies. Needs one part and no padding.
void convolve_in_place(const Convolution& conv, const Destination& destination, const Task& task, i64 begin, i64 end);

/// How a method cuts each output image into blocks: bands of rows, and those into pieces if the rows are long.
struct Strips {
    i64 bands;
    i64 pieces;

    INGOT_INLINE Region outputs_of(const Convolution& conv, i64 block) const {
        const i64 piece = block % pieces;
        const i64 band = block / pieces % bands;
        const i64 top = conv.y.output * band / bands;
        const i64 left = conv.x.output * piece / pieces;
        return {.image = block / pieces / bands,
                .top = top,
                .height = conv.y.output * (band + 1) / bands - top,
                .left = left,
                .width = conv.x.output * (piece + 1) / pieces - left};
    }
};

/// Copies the input of each block, with its padding, to scratch. With `planar` the copy has one plane for each channel,
/// which suits the few channels of a first layer; the weights then have the channel before the taps.
void convolve_staged(const Convolution& conv, Strips strips, bool planar, const Destination& destination,
                     const Task& task, i64 begin, i64 end);

/// Reads the input where it lies, and skips the taps that lie in the padding. Needs one part and one group.
void convolve_clipped(const Convolution& conv, Strips strips, const Destination& destination, const Task& task,
                      i64 begin, i64 end);

/// What Winograd's method needs to find the tiles that it would spoil, and to compute those directly.
struct WinogradGuard {
    const float* importance;  // of each channel: the sum of its squared weights, over that of the most important one
    const float* taps;        // the weights as the direct methods have them
};

/// Winograd's F(tile x tile, 3 x 3). A "row" of the partition is a tile. The weights are transformed, and laid out as
/// `[group of columns][point][panels][channels][16]`.
void convolve_winograd(const Convolution& conv, i64 tile, const WinogradGuard& guard, const Destination& destination,
                       const Task& task, i64 begin, i64 end);

/// A pointwise convolution whose result is a depthwise one's input, and never leaves the cache.
struct Expansion {
    const float* weights;
    Epilogue epilogue;
};

/// One filter for each channel; the weights are `[panels][taps][16]`. With an expansion, the parts are its input,
/// `channels` is its depth, and rows are not cut into pieces.
/// A call that is given all the work uses `bands_alone` instead, since bands that overlap repeat some of it.
/// With a `group_width` of 4 or 8 instead of 1, groups of so many channels mix, and the weights are
/// `[panels][turns][taps][16]`: see depthwise.cpp.
void convolve_depthwise(const Convolution& conv, i64 group_width, Strips strips, i64 bands_alone,
                        const Expansion* expansion, const Destination& destination, const Task& task, i64 begin,
                        i64 end);

}  // namespace ingot::INGOT_ISA
