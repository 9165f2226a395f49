#include "kernels/conv/direct.h"

namespace ingot::INGOT_ISA {
namespace {

/// Floats that are multiplied where they lie have a loop of their own for runs of one.
template <class T>
bool wants_long_runs(const Weights<T>& weights) {
    if constexpr (kSame<T, double>) {
        return false;
    } else {
        return kSame<T, u8> || weights.prepared != nullptr;
    }
}

/// The runs of one window in memory with these strides, for one of `planes`. Neighbouring taps that touch are one run.
template <class T>
Rows<T> window_runs(const Convolution<T>& conv, i64 planes, i64 plane_stride, i64 row_stride, i64 pixel_stride,
                    const Weights<T>& weights, BlockScratch& scratch) {
    const i64 depth = conv.channels / planes;
    const bool touching = conv.x.dilation * pixel_stride == depth && (depth > 1 || wants_long_runs(weights));
    i64* const offsets = scratch.rest<i64>();
    Rows<T> rows{.starts = scratch.starts<T>(),
                 .count = 0,
                 .offsets = offsets,
                 .taps = 0,
                 .depth = touching ? depth * conv.x.taps : depth};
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

template <class T>
T* after_runs(const Convolution<T>& conv, bool planar, BlockScratch& scratch) {
    return scratch.rest<T>() +
           run_table_bytes((planar ? conv.channels : 1) * conv.y.taps * conv.x.taps) / i64{sizeof(T)};
}

/// The windows of a block's outputs, in a padded copy that lies `skipped` elements after the table of runs.
template <class T>
Rows<T> staged_rows(const Convolution<T>& conv, const Weights<T>& weights, const Region& outputs, i64 group, i64 block,
                    bool planar, i64 skipped, const Task& task) {
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    const i64 planes = planar ? conv.channels : 1;
    const i64 pixel_stride = conv.channels / planes;
    T* const copy = after_runs(conv, planar, scratch) + skipped;
    const Region region = inputs_under(conv, outputs);
    const i64 plane_stride = region.height * region.width;
    const bool is_held = scratch_holds(task, block * conv.groups + group);
    if (!is_held) {
        for (i64 plane = 0; plane < planes; ++plane) {
            stage(conv, region, group * conv.channels + plane, pixel_stride, copy + plane * plane_stride, pixel_stride);
        }
    }
    Rows<T> rows = window_runs(conv, planes, plane_stride, region.width * pixel_stride, pixel_stride, weights, scratch);
    rows.is_prepared = is_held;
    for (i64 y = 0; y < outputs.height; ++y) {
        for (i64 x = 0; x < outputs.width; ++x) {
            scratch.starts<T>()[rows.count++] =
                copy + (y * conv.y.stride * region.width + x * conv.x.stride) * pixel_stride;
        }
    }
    return rows;
}

/// Calls `body(group, block, multiply)`, where `multiply(rows, first_row)` computes the block's share of the units.
template <class T, class Body>
void for_each_group_block(const Convolution<T>& conv, const Weights<T>& weights, const Destination<Sum<T>>& destination,
                          BlockScratch& scratch, i64 begin, i64 end, Body body) {
    const i64 padded_filters = ceil_div(conv.filters, kPanelWidth) * kPanelWidth;
    conv.partition.for_each_block(begin, end, conv.filters, [&](i64 position, i64 first, i64 last) {
        const i64 group = position % conv.groups;
        const Destination<Sum<T>> own = destination.from(destination.first_row, group * conv.filters);
        body(group, position / conv.groups, [&](const Rows<T>& rows, i64 first_row) {
            multiply_block(rows, first_row, weights.after(group * padded_filters, rows.taps, rows.depth), first, last,
                           conv.partition.group, scratch, own);
        });
    });
}

}  // namespace

template <class T>
void convolve_in_place(const Convolution<T>& conv, const Weights<T>& weights, const Destination<Sum<T>>& destination,
                       const Task& task, i64 begin, i64 end) {
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    const T** const starts = scratch.starts<T>();
    const ImagePart<T>& part = conv.parts[0];
    const i64 pixels = conv.images * conv.y.output * conv.x.output;
    // The matrix unit overlaps neither the first rows of a block nor the last with an epilogue, so it wants tall ones.
    if (const i64 tall = ceil_div(pixels, 2 * kMostBlockRows) * 2;
        kSame<T, u8> && (task.features & kMatrixUnit) != 0 && tall < conv.partition.row_blocks) {
        Convolution<T> merged = conv;
        merged.partition.row_blocks = tall;
        conv.partition.share_out(merged.partition, conv.filters, begin, end, [&](i64 first, i64 last) {
            convolve_in_place(merged, weights, destination, task, first, last);
        });
        return;
    }
    Rows<T> rows = window_runs(conv, 1, 0, part.row_stride, part.pixel_stride, weights, scratch);
    for_each_group_block(
        conv, weights, destination, scratch, begin, end, [&](i64 group, i64 block, auto multiply_rows) {
            const i64 first = conv.partition.first_row(block, pixels);
            rows.count = conv.partition.first_row(block + 1, pixels) - first;
            for (i64 index = 0, line = first / conv.x.output, x = first % conv.x.output; index < rows.count;
                 ++line, x = 0) {
                const T* start =
                    part.pixel(line / conv.y.output, conv.y.start(line % conv.y.output), 0) + group * conv.channels;
                for (; x < conv.x.output && index < rows.count; ++x) {
                    starts[index++] = start + conv.x.start(x) * part.pixel_stride;
                }
            }
            // Where the blocks are small the weights stay cached, and it is the input that comes from afar.
            const bool compact = rows.taps == 1 && rows.depth == part.pixel_stride * conv.x.stride;
            rows.next = compact && conv.partition.span >= conv.filters && pixels >= 2 * kMostBlockRows && rows.count > 0
                            ? starts[rows.count - 1] + rows.depth
                            : nullptr;
            rows.next_share = rows.count;
            rows.is_prepared = scratch_holds(task, block * conv.groups + group);
            multiply_rows(rows, first);
        });
}

template <class T>
void convolve_staged(const Convolution<T>& conv, const Weights<T>& weights, Strips strips, bool planar,
                     const Destination<Sum<T>>& destination, const Task& task, i64 begin, i64 end) {
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    for_each_group_block(
        conv, weights, destination, scratch, begin, end, [&](i64 group, i64 block, auto multiply_rows) {
            const Region outputs = strips.outputs_of(conv, block);
            multiply_rows(staged_rows(conv, weights, outputs, group, block, planar, 0, task),
                          (outputs.image * conv.y.output + outputs.top) * conv.x.output + outputs.left);
        });
}

void convolve_pooled(const Convolution<float>& conv, const Weights<float>& weights, Strips strips, bool planar,
                     const Destination<float>& destination, const Task& task, i64 begin, i64 end) {
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    float* const pixels = after_runs(conv, planar, scratch);
    conv.partition.for_each_block(begin, end, conv.filters, [&](i64 block, i64 first, i64 last) {
        const auto [image, top, height, left, width] = strips.outputs_of(conv, block, 2);
        Rows<float> rows = staged_rows(conv, weights, {image, 2 * top, 2 * height, 2 * left, 2 * width}, 0, block,
                                       planar, kUnpooledFloats, task);
        for (i64 column = first; column < last; column += conv.partition.group) {
            const Patch<float> pooled{.sums = scratch.sums,
                                      .sums_stride = kGroupWidth,
                                      .row = (image * (conv.y.output / 2) + top) * (conv.x.output / 2) + left,
                                      .rows = height * width,
                                      .column = column,
                                      .columns = min(conv.partition.group, last - column)};
            destination.prefetch(pooled);
            multiply_block(
                rows, 0, weights.after(column, rows.taps, rows.depth), 0, pooled.columns, pooled.columns, scratch,
                {.data = pixels, .stride = kGroupWidth, .epilogue = conv.pooling->before, .first_column = column});
            rows.is_prepared = true;
            Patch<float> line = pooled;
            line.rows = width;
            for (i64 y = 0; y < height; ++y, line.sums += width * kGroupWidth) {
                const float* upper = pixels + 4 * y * width * kGroupWidth;
                conv.pooling->pool(upper, upper + 2 * width * kGroupWidth, line);
            }
            destination.write(pooled);
        }
    });
}

template decltype(convolve_in_place<float>) convolve_in_place<float>;
template decltype(convolve_in_place<double>) convolve_in_place<double>;
template decltype(convolve_in_place<u8>) convolve_in_place<u8>;
template decltype(convolve_staged<float>) convolve_staged<float>;
template decltype(convolve_staged<double>) convolve_staged<double>;
template decltype(convolve_staged<u8>) convolve_staged<u8>;

}  // namespace ingot::INGOT_ISA
