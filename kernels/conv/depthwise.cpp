#include "kernels/conv/depthwise.h"

#include "kernels/conv/depthwise_runs.h"
#include "kernels/conv/direct.h"

namespace ingot::INGOT_ISA {
namespace {

/// The taps of a window along z that lie inside the volume.
struct Planes {
    i64 first_tap;
    i64 count;
    i64 first_image;

    Planes(const Axis<i64>& z, i64 output_image) {
        const i64 volume = natural_div(output_image, z.output);
        const i64 start = z.start(output_image - volume * z.output);
        first_tap = min(ceil_div(max(-start, 0), z.dilation), z.taps);
        count = max(min(ceil_div(max(z.input - start, 0), z.dilation), z.taps) - first_tap, 0);
        first_image = volume * z.input + start + first_tap * z.dilation;
    }
};

/// The panels of a group of columns as floats, one after the other.
const float* widened(const Weights<float>& weights, i64 depth, i64 column, i64 columns, BlockScratch& scratch) {
    for (i64 at = kPanelWidth; at < columns && weights.widen != nullptr; at += kPanelWidth) {
        weights.widen(weights.after(column + at, 1, depth), depth, 0, depth, scratch.decoded + at * depth);
    }
    return weights.after(column, 1, depth).lines(depth, 0, depth, scratch.decoded);
}

/// Computes the whole rows `inside`, each as a strip of its own.
void compute_stem(const Stem& stem, const Weights<float>& weights, const Region& inside, BlockScratch& scratch,
                  const Destination<float>& copy) {
    i64 memo = -1;
    const Task task{.scratch = scratch.rest() + stem.offset, .memo = &memo};
    const Strips rows{.bands = stem.conv.y.output, .pieces = stem.pieces};
    const i64 first = (inside.image * rows.bands + inside.top) * rows.pieces;
    convolve_staged(stem.conv, weights, rows, true, copy, task, first, first + inside.height * rows.pieces);
}

void expand(const Convolution<float>& conv, const Expansion& expansion, const Region& region, i64 column, i64 columns,
            BlockScratch& scratch, i64 pixel_stride, const ColdRows& upcoming, bool is_repeated) {
    const Region inside = fill_padding(conv, region, scratch.rest(), pixel_stride);
    const ImagePart<float>& part = conv.parts[0];
    const Destination<float> copy{
        .data = scratch.rest() + ((inside.top - region.top) * region.width + inside.left - region.left) * pixel_stride,
        .stride = pixel_stride,
        .epilogue = expansion.epilogue,
        .first_row = (region.image * conv.y.input + inside.top) * conv.x.input,
        .first_column = column,
        .run = conv.x.input,
        .gap = (region.width - conv.x.input) * pixel_stride,
        .upcoming = upcoming};
    if (expansion.stem != nullptr) {
        compute_stem(*expansion.stem, expansion.weights, inside, scratch, copy);
        return;
    }
    const i64 pixels = inside.height * conv.x.input;
    Weights<float> weights = expansion.weights.after(column, 1, conv.channels);
    for (i64 first = 0; first < pixels; first += kMostBlockRows) {
        Rows<float> rows = evenly_spaced(part.data + (copy.first_row + first) * part.pixel_stride, part.pixel_stride,
                                         pixels - first, conv.channels, scratch);
        rows.is_prepared = is_repeated;
        rows.is_share = true;
        multiply_block(rows, copy.first_row + first, weights, 0, columns, columns, scratch, copy);
        weights.prepared =
            reinterpret_cast<PreparedBlock*>(reinterpret_cast<char*>(weights.prepared) + expansion.prepared_step);
    }
}

/// Computes all the runs of a band, which start at the corner of the patch `first`.
void convolve_band(const Convolution<float>& conv, RunsKernel kernel, const Runs& band, const Patch<float>& first,
                   const Destination<float>& destination, bool prefetches) {
    Runs runs = band;
    runs.outlet = outlet_at(destination, first, first.columns == band.pixel_stride);
    const bool is_plain = runs.outlet.plain.applies;
    // Runs that need nothing done between them share one call.
    const i64 together = is_plain && !prefetches ? natural_div(band.pixels, kernel.length) * kernel.length : 0;
    if (together > 0) {
        runs.pixels = together;
        kernel.compute(conv, runs);
    }
    runs.rows = 1;
    runs.pixels = kernel.length;
    for (i64 y = 0; y < band.rows; ++y) {
        for (i64 x = together; x < band.pixels; x += kernel.length) {
            Patch<float> patch = first;
            patch.row += y * conv.x.output + x;
            patch.rows = min(kernel.length, band.pixels - x);
            if (prefetches) {
                destination.prefetch(patch);
            }
            const bool is_finished = is_plain && patch.rows == kernel.length;
            runs.input = band.input + y * conv.y.stride * band.row_stride + x * conv.x.stride * band.pixel_stride;
            runs.outlet = is_finished ? outlet_at(destination, patch, true)
                                      : Outlet{.out = const_cast<float*>(patch.sums), .stride = patch.sums_stride};
            kernel.compute(conv, runs);
            if (!is_finished) {
                destination.write(patch);
            }
        }
    }
}

void project(const Projection& projection, i64 channels, i64 first_row, i64 count, BlockScratch& scratch,
             const Destination<float>& destination) {
    for (i64 done = 0; done < count; done += kMostBlockRows) {
        Rows<float> rows = evenly_spaced(scratch.rest() + projection.offset + done * channels, channels, count - done,
                                         channels, scratch);
        rows.is_share = true;
        multiply_block(rows, first_row + done, projection.weights, 0, projection.filters, projection.group, scratch,
                       destination);
    }
}

}  // namespace

void convolve_depthwise(const Convolution<float>& conv, const Depthwise& how, const Destination<float>& result,
                        const Task& task, i64 begin, i64 end) {
    auto [weights, z, group_width, strips, fewest_bands, expansion, projection] = how;
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    const i64 widest = ceil_div(conv.x.output, strips.pieces);
    const RunsKernel kernel = runs_kernel(conv.x, how, widest);
    const i64 width =
        depthwise_copy_width(conv.x, ceil_div(widest, kernel.length) * kernel.length, expansion != nullptr);

    const i64 most_bands = max(strips.bands, 1);
    strips.bands = min(most_bands, ceil_div(fewest_bands, task.threads) * task.threads);
    begin = ceil_div(begin * strips.bands, most_bands);
    end = ceil_div(end * strips.bands, most_bands);
    conv.partition.for_each_block(begin, end, conv.filters, [&](i64 block, i64 first_column, i64 last_column) {
        const auto [image, top, height, left, pixels] = strips.outputs_of(conv, block);
        const Planes planes(z, image);
        const i64 first_row = (image * conv.y.output + top) * conv.x.output;
        const Destination<float> destination = projection == nullptr
                                                   ? result
                                                   : Destination<float>{.data = scratch.rest() + projection->offset,
                                                                        .stride = conv.filters,
                                                                        .epilogue = projection->before,
                                                                        .first_row = first_row};
        const i64 taps = conv.y.taps * conv.x.taps;
        Region region{.image = image,
                      .top = conv.y.start(top),
                      .height = conv.y.reach(height),
                      .left = conv.x.start(left),
                      .width = width};
        for (i64 column = first_column; column < last_column; column += conv.partition.group) {
            const i64 columns = min(conv.partition.group, last_column - column);
            const i64 stride = ceil_div(columns, kPanelWidth) * kPanelWidth;
            const Patch<float> band{.sums = scratch.sums,
                                    .sums_stride = stride,
                                    .row = first_row + left,
                                    .rows = height * conv.x.output,
                                    .column = column,
                                    .columns = columns};
            if (expansion != nullptr) {
                expand(conv, *expansion, region, column, columns, scratch, stride, destination.cold_rows(band),
                       scratch_holds(task, block));
            }
            const i64 plane_floats = region.height * width * stride;
            for (i64 plane = 0; plane < planes.count && expansion == nullptr; ++plane) {
                region.image = planes.first_image + plane * z.dilation;
                stage(conv, region, column, columns, scratch.rest() + plane * plane_floats, stride);
            }
            const i64 depth = z.taps * group_width * taps;
            const float* panels =
                widened(weights, depth, column, columns, scratch) + planes.first_tap * taps * kPanelWidth;
            const Runs runs{.input = scratch.rest(),
                            .rows = height,
                            .pixels = pixels,
                            .row_stride = width * stride,
                            .pixel_stride = stride,
                            .weights = panels,
                            .panel_stride = depth * kPanelWidth,
                            .turns = group_width,
                            .turn_step = z.taps * taps * kPanelWidth,
                            .planes = planes.count,
                            .plane_step = plane_floats};
            convolve_band(conv, kernel, runs, band, destination, expansion == nullptr && destination.is_cold);
        }
        if (projection != nullptr) {
            project(*projection, conv.filters, first_row, height * pixels, scratch, result);
        }
    });
}

}  // namespace ingot::INGOT_ISA
