// Convolutions and matrix products of bytes, with 32-bit sums. A matrix is an image one pixel wide.
//
// A unit of work is a band of output rows and a block of filters. Windows are read in place. Only where the input needs
// padding, is signed, has its channels first or does not end on a whole quad is the band's input first copied, once,
// into scratch.
#pragma once

#include "kernels/integer_tile.h"
#include "kernels/scalar.h"
#include "kernels/task.h"

namespace ingot::INGOT_ISA {

struct IntegerAxis {
    i64 input;
    i64 output;
    i64 taps;
    i64 stride;
    i64 dilation;
    i64 pad;

    /// How many inputs lie under `outputs` consecutive windows.
    INGOT_INLINE i64 span(i64 outputs) const { return (outputs - 1) * stride + (taps - 1) * dilation + 1; }
};

struct IntegerImage {
    IntegerAxis y;
    IntegerAxis x;
    i64 channels;
    i64 filters;
    i64 band_rows;
    bool copied;
};

/// Output rows of one image, and the unsigned bytes that their windows cover.
struct IntegerBand {
    const u8* input;
    i64 pitch;
    i64 first_pixel;
    i64 rows;
};

[[gnu::noinline]] inline void fill_bytes(u8* bytes, i64 count, u8 value) {
    for (i64 at = 0; at < count; ++at) {
        bytes[at] = value;
    }
}

/// Interleaves `count` bytes of each plane, and applies `flip`.
template <int Planes>
[[gnu::noinline]] void copy_planes(u8* __restrict row, const u8* __restrict source, i64 plane_bytes, i64 count,
                                   u8 flip) {
    for (i64 at = 0; at < count; ++at) {
#pragma GCC unroll 4
        for (int plane = 0; plane < Planes; ++plane) {
            row[at * Planes + plane] = source[plane * plane_bytes + at] ^ flip;
        }
    }
}

/// Flipping this bit of both a pixel and the zero point makes them unsigned, and keeps their difference.
template <class T>
constexpr u8 kSignFlip = kSame<T, i8> ? 0x80 : 0;

template <class T>
INGOT_INLINE u8 as_unsigned(T byte) {
    return static_cast<u8>(byte) ^ kSignFlip<T>;
}

/// Copies row `y` of an image with its padding, as `width` pixels. `Planes` is 1 for channels last.
template <int Planes, class T>
INGOT_INLINE void copy_padded_row(u8* row, const IntegerImage& shape, const u8* image, i64 y, i64 width, T zero_point) {
    const i64 before = min(shape.x.pad, width);
    const i64 inside = y >= 0 && y < shape.y.input ? min(shape.x.input, width - before) : 0;
    const i64 pixel_bytes = shape.channels / Planes;
    const i64 pitch = shape.x.input * pixel_bytes;
    fill_bytes(row, before * shape.channels, as_unsigned(zero_point));
    copy_planes<Planes>(row + before * shape.channels, image + y * pitch, shape.y.input * pitch, inside * pixel_bytes,
                        kSignFlip<T>);
    fill_bytes(row + (before + inside) * shape.channels, (width - before - inside) * shape.channels,
               as_unsigned(zero_point));
}

template <int Planes, class T>
INGOT_INLINE IntegerBand open_band(const Task& task, const IntegerImage& shape, const T* input, T zero_point,
                                   i64 number) {
    const i64 bands = ceil_div(shape.y.output, shape.band_rows);
    const i64 image = natural_div(number, bands);
    const i64 first_row = (number - image * bands) * shape.band_rows;
    const i64 top = first_row * shape.y.stride - shape.y.pad;
    const i64 width = shape.copied ? shape.x.span(shape.x.output) : shape.x.input;
    const i64 pitch = width * shape.channels;
    const u8* bytes = reinterpret_cast<const u8*>(input) + image * shape.y.input * shape.x.input * shape.channels;
    u8* const copy = static_cast<u8*>(task.scratch);
    const IntegerBand band{.input = shape.copied ? copy : bytes + top * pitch,
                           .pitch = pitch,
                           .first_pixel = (image * shape.y.output + first_row) * shape.x.output,
                           .rows = min(shape.band_rows, shape.y.output - first_row)};
    if (shape.copied && !scratch_holds(task, number)) {
        for (i64 row = 0; row < shape.y.span(band.rows); ++row) {
            copy_padded_row<Planes>(copy + row * pitch, shape, bytes, top + row, width, zero_point);
        }
    }
    return band;
}

/// Walks over the windows of a band, row by row.
class WindowCursor {
public:
    INGOT_INLINE WindowCursor(const IntegerImage& shape, const IntegerBand& band, i64 first_channel)
        : row_(band.input + first_channel),
          row_step_(shape.y.stride * band.pitch),
          column_step_(shape.x.stride * shape.channels),
          width_(shape.x.output) {}

    INGOT_INLINE const u8* next() {
        const u8* window = row_ + column_ * column_step_;
        if (width_ == 1 || ++column_ == width_) {
            column_ = 0;
            row_ += row_step_;
        }
        return window;
    }

private:
    const u8* row_;
    i64 row_step_;
    i64 column_step_;
    i64 width_;
    i64 column_ = 0;
};

struct PackedFilters {
    const i8* weights;
    const i32* totals;  // of each packed filter's weights, which turn the zero point into a starting sum
    i64 groups;
    i64 runs_in_row;  // 1 if a row of the window is one run
    i64 run_bytes;
};

template <int Filters, bool PairsFit>
INGOT_INLINE void multiply_chunk(bool dot, FilterBlock& block, const u8* const* windows, i64 count, i32* sums) {
    if constexpr (kHasDot) {
        if (dot) {
            multiply_chunk<ByteProduct::kDot, Filters>(block, windows, count, sums);
            return;
        }
    }
    multiply_chunk<kHasPairs && PairsFit ? ByteProduct::kPairs : ByteProduct::kHalves, Filters>(block, windows, count,
                                                                                                sums);
}

constexpr i64 kPrefetchedLine = 64;

/// The stride that spreads the prefetches of the next block over all the tiles of this one.
INGOT_INLINE i64 prefetch_step(int filters, bool dot, i64 pixels) {
    const i64 tiles = ceil_div(pixels, integer_tile_rows(dot ? ByteProduct::kDot : ByteProduct::kHalves));
    return min(ceil_div(integer_tile_vectors(filters) * i64{sizeof(Ints)}, tiles), kPrefetchedLine);
}

template <class T>
INGOT_INLINE void prefetch_elements(const T* first, i64 count) {
    for (i64 at = 0; at < count; at += kPrefetchedLine / i64{sizeof(T)}) {
        __builtin_prefetch(first + at);
    }
}

/// `residuals` are what the epilogue reads in step with the output. They are only prefetched here.
/// `Planes` is the number of channels if they come first, which needs a copied band, and otherwise 1.
/// `Filters` is the size of a block. `PairsFit` promises that `ByteProduct::kPairs` cannot saturate on these weights.
template <int Planes, int Filters, bool PairsFit, class T, class Result, class Epilogue, class... Residual>
INGOT_INLINE void integer_conv(const Task& task, i64 begin, i64 end, const IntegerImage shape,
                               const PackedFilters packed, const T* input, T zero_point, Result* output,
                               Epilogue epilogue, const Residual*... residuals) {
    const bool dot = kHasDot && task.dot_product;
    const i64 group_filters = shape.filters / packed.groups;
    const i64 group_blocks = ceil_div(group_filters, Filters);
    const i64 blocks = packed.groups * group_blocks;
    alignas(64) i32 start[Filters];
    alignas(64) i32 sums[kChunkPixels * Filters];
    for (i64 unit = begin; unit < end; ++unit) {
        const i64 number = truncated_mod<u64>(unit, blocks);
        const IntegerBand band = open_band<Planes>(task, shape, input, zero_point, natural_div(unit, blocks));
        const i64 group = number / group_blocks;
        const i64 skipped = number % group_blocks * Filters;
        const i64 first_filter = group * group_filters + skipped;
        const i64 filters = group_filters % Filters == 0 ? Filters : min(Filters, group_filters - skipped);
        const i64 pixels = band.rows * shape.x.output;
        for_each_vector(0, Filters, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
            const i32 excess = as_unsigned(zero_point) - (dot ? kDotShift : 0);
            store(lanes, start + at, load(lanes, packed.totals + number * Filters + at) * -excess);
        });

        const Runs runs{shape.y.taps, shape.y.dilation * band.pitch, packed.runs_in_row,
                        shape.x.dilation * shape.channels, packed.run_bytes};
        const i64 block_bytes = runs.panel_bytes() * (Filters / kPanelFilters);
        const i8* weights = packed.weights + number * block_bytes;
        FilterBlock block{runs, weights, start, weights + block_bytes, prefetch_step(Filters, dot, pixels)};
        WindowCursor cursor(shape, band, group * (shape.channels / packed.groups));
        for (i64 done = 0; done < pixels; done += kChunkPixels) {
            const i64 count = min(kChunkPixels, pixels - done);
            const u8* windows[kChunkPixels + 1];
#pragma GCC unroll 1
            for (i64 row = 0; row < count; ++row) {
                windows[row] = cursor.next();
                const i64 offset = (band.first_pixel + done + row) * shape.filters + first_filter;
                prefetch_elements(output + offset, filters);
                (prefetch_elements(residuals + offset, filters), ...);
            }
            windows[count] = windows[0];
            multiply_chunk<Filters, PairsFit>(dot, block, windows, count, sums);
#pragma GCC unroll 1
            for (i64 row = 0; row < count; ++row) {
                const i64 pixel = band.first_pixel + done + row;
                for_each_vector(0, filters, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
                    store(lanes, output + pixel * shape.filters + first_filter + at,
                          epilogue(lanes, pixel, first_filter + at, load(AllLanes{}, sums + row * Filters + at)));
                });
            }
        }
    }
}

/// Adds the windows of neighbouring pixels. Once this is unrolled, a byte that several of them read is widened once.
template <int Pixels>
INGOT_INLINE void add_depthwise_windows(Ints (&sums)[Pixels], const IntegerImage& shape, const u8* window, i64 pitch,
                                        const i32* weights, i64 tap_stride) {
    for (i64 y = 0; y < shape.y.taps; ++y, window += shape.y.dilation * pitch) {
#pragma GCC unroll 7
        for (i64 x = 0; x < shape.x.taps; ++x, weights += tap_stride) {
#pragma GCC unroll 8
            for (i64 pixel = 0; pixel < Pixels; ++pixel) {
                const u8* bytes = window + (x * shape.x.dilation + pixel * shape.x.stride) * shape.channels;
                // A pixel's high half is zero, so only the low halves count.
                sums[pixel] += multiply_halves(convert<i32>(load(AllLanes{}, bytes)), load(AllLanes{}, weights));
            }
        }
    }
}

/// One filter for each channel. A unit is a band, which is always copied. `weights` is `[tap][channel]` and, like
/// `totals`, has its channels padded to whole panels. The last run of a row reads beyond its end.
template <int Planes, class T, class Result, class Epilogue>
INGOT_INLINE void integer_depthwise(const Task& task, i64 begin, i64 end, const IntegerImage shape, const i32* weights,
                                    const i32* totals, const T* input, T zero_point, Result* output,
                                    Epilogue epilogue) {
    const i64 padded_channels = ceil_div(shape.channels, kPanelFilters) * kPanelFilters;
    for (i64 unit = begin; unit < end; ++unit) {
        const IntegerBand band = open_band<Planes>(task, shape, input, zero_point, unit);
        for (i64 y = 0; y < band.rows; ++y) {
            for (i64 x = 0; x < shape.x.output; x += kIntegerRun) {
                const u8* window = band.input + y * shape.y.stride * band.pitch + x * shape.x.stride * shape.channels;
                const i64 first_pixel = band.first_pixel + y * shape.x.output + x;
                for_each_vector(0, shape.channels, [&](auto lanes, i64 channel) INGOT_INLINE_LAMBDA {
                    Ints sums[kIntegerRun];
                    for (Ints& sum : sums) {
                        sum = load(AllLanes{}, totals + channel) * -i32{as_unsigned(zero_point)};
                    }
                    add_depthwise_windows(sums, shape, window + channel, band.pitch, weights + channel,
                                          padded_channels);
#pragma GCC unroll 8
                    for (i64 step = 0; step < kIntegerRun; ++step) {
                        if (x + step < shape.x.output) {
                            const i64 pixel = first_pixel + step;
                            store(lanes, output + pixel * shape.channels + channel,
                                  epilogue(lanes, pixel, channel, sums[step]));
                        }
                    }
                });
            }
        }
    }
}

}  // namespace ingot::INGOT_ISA
