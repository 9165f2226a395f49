// Direct convolution: a product whose rows are windows into the input.
#include "kernels/convolution.h"

namespace ingot::INGOT_ISA {
namespace {

INGOT_INLINE void clear(float* to, i64 count) {
    for_each_vector(0, count, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA { store(lanes, to + at, Floats{}); });
}

INGOT_INLINE void copy_floats(float* to, const float* from, i64 count, i64 from_stride = 1) {
    for_each_vector(0, count, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
        store(lanes, to + at, load(lanes, from + at * from_stride, from_stride));
    });
}

void stage_planes(const Convolution& conv, const Region& region, float* copy) {
    const ImagePart& part = conv.parts[0];
    for (i64 channel = 0; channel < conv.channels; ++channel, copy += region.height * region.width) {
        const Region inside = clear_padding(conv, region, copy, 1);
        for (i64 y = inside.top; y < inside.top + inside.height; ++y) {
            copy_floats(copy + (y - region.top) * region.width + inside.left - region.left,
                        part.pixel(region.image, y, inside.left) + channel * part.channel_stride, inside.width,
                        part.pixel_stride);
        }
    }
}

/// The runs of one window in memory with these strides, for one of `planes`. Neighbouring taps that touch are one run.
Rows window_runs(const Convolution& conv, i64 planes, i64 plane_stride, i64 row_stride, i64 pixel_stride,
                 i64* offsets) {
    const i64 depth = conv.channels / planes;
    const bool touching =
        conv.x.dilation * pixel_stride == depth && depth > 1;  // single floats have a loop of their own
    Rows rows{
        .starts = nullptr, .count = 0, .offsets = offsets, .taps = 0, .depth = touching ? depth * conv.x.taps : depth};
    for (i64 plane = 0; plane < planes; ++plane) {
        for (i64 y = 0; y < conv.y.taps; ++y) {
            for (i64 x = 0; x < (touching ? 1 : conv.x.taps); ++x) {
                offsets[rows.taps++] =
                    plane * plane_stride + y * conv.y.dilation * row_stride + x * conv.x.dilation * pixel_stride;
            }
        }
    }
    return rows;
}

/// Calls `body(group, block, multiply)`, where `multiply(rows, first_row)` computes the block's share of the units.
template <class Body>
void for_each_group_block(const Convolution& conv, const Destination& destination, BlockScratch& scratch, i64 begin,
                          i64 end, Body body) {
    const Partition& partition = conv.partition;
    const i64 group_weights = ceil_div(conv.filters, blocking::kPanelWidth) * blocking::kPanelWidth * conv.channels *
                              conv.y.taps * conv.x.taps;
    partition.for_each_block(begin, end, conv.filters, [&](i64 position, i64 first, i64 last) {
        const i64 group = position % conv.groups;
        const Destination own = destination.from(0, group * conv.filters);
        body(group, position / conv.groups, [&](const Rows& rows, i64 first_row) {
            multiply_block(rows, first_row, conv.weights + group * group_weights, first, last, partition.group, scratch,
                           own);
        });
    });
}

}  // namespace

Region clear_padding(const Convolution& conv, const Region& region, float* copy, i64 pixel_stride) {
    const i64 top = min(max(-region.top, 0), region.height);
    const i64 left = min(max(-region.left, 0), region.width);
    const i64 width = max(min(conv.x.input - region.left, region.width) - left, 0);
    const i64 height = width > 0 ? max(min(conv.y.input - region.top, region.height) - top, 0) : 0;
    i64 cleared = 0;  // pixels
    for (i64 y = top; y < top + height; ++y) {
        clear(copy + cleared * pixel_stride, (y * region.width + left - cleared) * pixel_stride);
        cleared = y * region.width + left + width;
    }
    clear(copy + cleared * pixel_stride, (region.height * region.width - cleared) * pixel_stride);
    return {
        .image = region.image, .top = region.top + top, .height = height, .left = region.left + left, .width = width};
}

void stage(const Convolution& conv, const Region& region, i64 first, i64 count, float* copy, i64 pixel_stride) {
    const Region inside = clear_padding(conv, region, copy, pixel_stride);
    for (const ImagePart* part = conv.parts; part != conv.parts + conv.part_count; first -= part->channels, ++part) {
        const i64 own_first = max(first, 0);
        const i64 own_count = min(first + count, part->channels) - own_first;
        for (i64 y = inside.top; own_count > 0 && y < inside.top + inside.height; ++y) {
            const float* from = part->pixel(region.image, y, inside.left) + own_first;
            float* to =
                copy + ((y - region.top) * region.width + inside.left - region.left) * pixel_stride + own_first - first;
            for (i64 x = 0; x < inside.width; ++x) {
                copy_floats(to + x * pixel_stride, from + x * part->pixel_stride, own_count);
            }
        }
    }
}

void convolve_in_place(const Convolution& conv, const Destination& destination, const Task& task, i64 begin, i64 end) {
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    const ImagePart& part = conv.parts[0];
    const i64 pixels = conv.images * conv.y.output * conv.x.output;
    Rows rows = window_runs(conv, 1, 0, part.row_stride, part.pixel_stride, reinterpret_cast<i64*>(scratch.rest()));
    rows.starts = scratch.starts;
    for_each_group_block(conv, destination, scratch, begin, end, [&](i64 group, i64 block, auto multiply_rows) {
        const i64 first = conv.partition.first_row(block, pixels);
        rows.count = conv.partition.first_row(block + 1, pixels) - first;
        for (i64 index = 0, line = first / conv.x.output, x = first % conv.x.output; index < rows.count;
             ++line, x = 0) {
            const float* start =
                part.pixel(line / conv.y.output, conv.y.start(line % conv.y.output), 0) + group * conv.channels;
            for (; x < conv.x.output && index < rows.count; ++x) {
                scratch.starts[index++] = start + conv.x.start(x) * part.pixel_stride;
            }
        }
        // Where the blocks are small the weights stay cached, and it is the input that comes from afar.
        const bool compact = rows.taps == 1 && rows.depth == part.pixel_stride * conv.x.stride;
        rows.next =
            compact && conv.partition.span >= conv.filters && pixels >= 2 * blocking::kMostBlockRows && rows.count > 0
                ? scratch.starts[rows.count - 1] + rows.depth
                : nullptr;
        multiply_rows(rows, first);
    });
}

void convolve_staged(const Convolution& conv, Strips strips, bool planar, const Destination& destination,
                     const Task& task, i64 begin, i64 end) {
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    const i64 planes = planar ? conv.channels : 1;
    const i64 pixel_stride = conv.channels / planes;
    auto* offsets = reinterpret_cast<i64*>(scratch.rest());
    float* copy = scratch.rest() + ceil_div(planes * conv.y.taps * conv.x.taps, 8) * 16;
    for_each_group_block(conv, destination, scratch, begin, end, [&](i64 group, i64 block, auto multiply_rows) {
        const auto [image, top, height, left, width] = strips.outputs_of(conv, block);
        const Region region{.image = image,
                            .top = conv.y.start(top),
                            .height = conv.y.reach(height),
                            .left = conv.x.start(left),
                            .width = conv.x.reach(width)};
        if (!scratch_holds(task, block * conv.groups + group)) {
            planar ? stage_planes(conv, region, copy)
                   : stage(conv, region, group * conv.channels, conv.channels, copy, pixel_stride);
        }
        Rows rows =
            window_runs(conv, planes, region.height * region.width, region.width * pixel_stride, pixel_stride, offsets);
        rows.starts = scratch.starts;
        for (i64 y = 0; y < height; ++y) {
            for (i64 x = 0; x < width; ++x) {
                scratch.starts[rows.count++] =
                    copy + (y * conv.y.stride * region.width + x * conv.x.stride) * pixel_stride;
            }
        }
        multiply_rows(rows, (region.image * conv.y.output + top) * conv.x.output + left);
    });
}

}  // namespace ingot::INGOT_ISA
