// Padded copies of a convolution's input.
#include "kernels/conv/convolution.h"

namespace ingot::INGOT_ISA {
namespace {

template <Real T>
INGOT_INLINE void fill(T* to, i64 count, T value) {
    for_each_vector(0, count, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA { store(lanes, to + at, splat(value)); });
}

INGOT_INLINE void fill(u8* to, i64 count, u8 value) {
    for (i64 at = 0; at < count; ++at) {
        to[at] = value;
    }
}

/// Copies `count` channels of `pixels` neighbours.
template <Real T>
INGOT_INLINE void copy_row(const ImagePart<T>& part, const T* from, i64 pixels, i64 count, u8 /*flip*/, T* to,
                           i64 to_stride) {
    const auto copy = [](T* target, const T* source, i64 length, i64 stride) INGOT_INLINE_LAMBDA {
        for_each_vector(0, length, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
            store(lanes, target + at, load(lanes, source + at * stride, stride));
        });
    };
    if (to_stride == count && part.pixel_stride == count) {
        copy(to, from, pixels * count, 1);
        return;
    }
    if (to_stride == 1) {
        copy(to, from, pixels, part.pixel_stride);
        return;
    }
    for (i64 x = 0; x < pixels; ++x) {
        copy(to + x * to_stride, from + x * part.pixel_stride, count, 1);
    }
}

template <int Planes>
[[gnu::noinline]] void interleave(u8* __restrict to, const u8* __restrict from, i64 plane_bytes, i64 count, u8 flip) {
    for (i64 at = 0; at < count; ++at) {
#pragma GCC unroll 4
        for (int plane = 0; plane < Planes; ++plane) {
            to[at * Planes + plane] = from[plane * plane_bytes + at] ^ flip;
        }
    }
}

INGOT_INLINE void copy_row(const ImagePart<u8>& part, const u8* from, i64 pixels, i64 count, u8 flip, u8* to,
                           i64 to_stride) {
    if (part.channel_stride > 1 && count > 1) {
        constexpr decltype(&interleave<2>) kByPlanes[] = {interleave<2>, interleave<3>, interleave<4>};
        kByPlanes[count - 2](to, from, part.channel_stride, pixels, flip);
    } else if (part.pixel_stride == count && to_stride == count) {
        interleave<1>(to, from, 0, pixels * count, flip);
    } else {
        for (i64 x = 0; x < pixels; ++x) {
            interleave<1>(to + x * to_stride, from + x * part.pixel_stride, 0, count, flip);
        }
    }
}

constexpr i64 kStripsAhead = 2;

/// A processor does not foresee short rows that are read from several planes in turn.
template <class T>
INGOT_INLINE void prefetch_plane_row(const T* row, i64 pixels) {
    for (i64 x = 0; x < pixels; x += kCacheLine / i64{sizeof(T)}) {
        __builtin_prefetch(row + x, 0, 2);
    }
}

}  // namespace

template <class T>
Region fill_padding(const Convolution<T>& conv, const Region& region, T* copy, i64 pixel_stride) {
    const i64 top = min(max(-region.top, 0), region.height);
    const i64 left = min(max(-region.left, 0), region.width);
    const i64 width = max(min(conv.x.input - region.left, region.width) - left, 0);
    const i64 height = width > 0 ? max(min(conv.y.input - region.top, region.height) - top, 0) : 0;
    i64 done = 0;  // pixels
    for (i64 y = top; y < top + height; ++y) {
        fill(copy + done * pixel_stride, (y * region.width + left - done) * pixel_stride, conv.padding);
        done = y * region.width + left + width;
    }
    fill(copy + done * pixel_stride, (region.height * region.width - done) * pixel_stride, conv.padding);
    return {
        .image = region.image, .top = region.top + top, .height = height, .left = region.left + left, .width = width};
}

template <class T>
void stage(const Convolution<T>& conv, const Region& region, i64 first, i64 count, T* copy, i64 pixel_stride) {
    const Region inside = fill_padding(conv, region, copy, pixel_stride);
    for (const ImagePart<T>* part = conv.parts; part != conv.parts + conv.part_count; first -= part->channels, ++part) {
        const i64 own_first = max(first, 0);
        const i64 own_count = min(first + count, part->channels) - own_first;
        for (i64 y = inside.top; own_count > 0 && y < inside.top + inside.height; ++y) {
            const T* from = part->pixel(region.image, y, inside.left) + own_first * part->channel_stride;
            T* to = copy + ((y - region.top) * region.width + inside.left - region.left) * pixel_stride;
            if (part->pixel_stride == 1) {
                prefetch_plane_row(from + kStripsAhead * inside.height * part->row_stride, inside.width);
            }
            copy_row(*part, from, inside.width, own_count, conv.flip, to + own_first - first, pixel_stride);
        }
    }
}

template Region fill_padding(const Convolution<float>&, const Region&, float*, i64);
template void stage(const Convolution<float>&, const Region&, i64, i64, float*, i64);
template void stage(const Convolution<double>&, const Region&, i64, i64, double*, i64);
template void stage(const Convolution<u8>&, const Region&, i64, i64, u8*, i64);

}  // namespace ingot::INGOT_ISA
