#include "kernels/conv/depthwise.h"

namespace ingot::INGOT_ISA {
namespace {

/// One run of output pixels in one row, for all channels of the copy.
struct Run {
    const float* input;
    i64 row_step;  // from one row of taps to the next
    i64 pixel_stride;
    const float* weights;
    i64 group_width;
    float* sums;           // with the same pixel stride
    const Outlet& outlet;  // takes the sums instead, if its epilogue applies

    template <int Length>
    INGOT_INLINE void deliver(Floats (&finished)[Length][1], i64 channel) const {
        if (outlet.plain.applies) {
            outlet.put(finished, channel);
        } else {
            store_tile(finished, sums + channel, pixel_stride);
        }
    }
};

INGOT_INLINE const float* weights_of(const Convolution<float>& conv, const float* weights, i64 group_width,
                                     i64 channel) {
    const i64 within = channel % kPanelWidth;
    return weights + (channel - within) * group_width * conv.y.taps * conv.x.taps + within;
}

/// Each lane takes the value of the one before it in its ring, or with `Swap` of its like in the neighbouring ring.
template <bool Swap, int... Lane>
INGOT_INLINE Floats turn(Floats sums) {
    if constexpr (sizeof...(Lane) < kLanes) {
        return turn<Swap, Lane..., sizeof...(Lane)>(sums);
    } else {
        return __builtin_shufflevector(
            sums, sums, (Swap ? (Lane ^ kRing) % kLanes : Lane - Lane % kRing + (Lane + kRing - 1) % kRing)...);
    }
}

/// Computes a run for each vector of channels. `add(sums, input, weights)` adds one window for each pixel.
template <bool Grouped, int Length, class Add>
INGOT_INLINE void for_each_channel_vector(const Convolution<float>& conv, const Run& run, Add add) {
    const i64 turns = Grouped ? run.group_width : 1;
    for (i64 channel = 0; channel < run.pixel_stride; channel += kLanes) {
        Floats sums[Length][1] = {};
#pragma nounroll
        for (i64 done = 0; done < turns; ++done) {
            // A vector that is one ring cannot swap with its neighbour, and does the neighbour's share instead.
            const i64 source = kLanes == kRing && done + kRing < turns ? channel ^ kRing : channel;
            if (done == kRing) {
                for_each_sum(sums, [](i64, i64, Floats& sum) { sum = turn<true>(sum); });
            }
            if (Grouped) {
                for_each_sum(sums, [](i64, i64, Floats& sum) { sum = turn<false>(sum); });
            }
            add(sums, run.input + source,
                weights_of(conv, run.weights, turns, source) + done * conv.y.taps * conv.x.taps * kPanelWidth);
        }
        run.deliver(sums, channel);
    }
}

/// Loads each input pixel once for all the windows that it is in.
template <int Taps, int Stride, int Length, bool Grouped = false>
void sliding_run(const Convolution<float>& conv, const Run& run) {
    const i64 stride = run.pixel_stride;
    const auto add = [&](Floats(&sums)[Length][1], const float* input, const float* weights) INGOT_INLINE_LAMBDA {
#pragma nounroll
        for (i64 y = 0; y < conv.y.taps; ++y, weights += Taps * kPanelWidth, input += run.row_step) {
#pragma GCC unroll 32
            for (int x = 0; x < (Length - 1) * Stride + Taps; ++x) {
                const Floats pixel = load(AllLanes{}, input + x * stride);
#pragma GCC unroll 8
                for (int tap = 0; tap < Taps; ++tap) {
                    if (x >= tap && (x - tap) % Stride == 0 && (x - tap) / Stride < Length) {
                        Floats& sum = sums[(x - tap) / Stride][0];
                        sum = pixel * load(AllLanes{}, weights + tap * kPanelWidth) + sum;
                    }
                }
            }
        }
    };
    for_each_channel_vector<Grouped, Length>(conv, run, add);
}

template <int Length, bool Grouped = false>
void general_run(const Convolution<float>& conv, const Run& run) {
    const auto add = [&](Floats(&sums)[Length][1], const float* window, const float* weights) INGOT_INLINE_LAMBDA {
        for (i64 y = 0; y < conv.y.taps; ++y) {
            for (i64 tap = 0; tap < conv.x.taps; ++tap, weights += kPanelWidth) {
                const float* input = window + y * run.row_step + tap * conv.x.dilation * run.pixel_stride;
#pragma GCC unroll 8
                for (int x = 0; x < Length; ++x) {
                    sums[x][0] =
                        load(AllLanes{}, input + x * conv.x.stride * run.pixel_stride) * load(AllLanes{}, weights) +
                        sums[x][0];
                }
            }
        }
    };
    for_each_channel_vector<Grouped, Length>(conv, run, add);
}

using RunFunction = void (*)(const Convolution<float>&, const Run&);

template <int Length>
RunFunction run_function(const Axis<i64>& x, i64 group_width) {
    constexpr RunFunction kSliding[3][2] = {{sliding_run<3, 1, Length>, sliding_run<3, 2, Length>},
                                            {sliding_run<5, 1, Length>, sliding_run<5, 2, Length>},
                                            {sliding_run<7, 1, Length>, general_run<Length>}};
    const bool common = (x.taps == 3 || x.taps == 5 || x.taps == 7) && x.stride <= 2 && x.dilation == 1;
    if (group_width > 1) {
        return common && x.taps == 3 && x.stride == 1 ? sliding_run<3, 1, Length, true> : general_run<Length, true>;
    }
    return common ? kSliding[x.taps / 2 - 1][x.stride - 1] : general_run<Length>;
}

void expand(const Convolution<float>& conv, const Expansion& expansion, const Region& region, i64 column, i64 columns,
            BlockScratch& scratch, i64 pixel_stride, const ColdRows& upcoming) {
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
    const i64 pixels = inside.height * conv.x.input;
    const i64 offset = 0;
    for (i64 first = 0; first < pixels; first += kMostBlockRows) {
        const Rows<float> rows{.starts = scratch.starts(),
                               .count = min(kMostBlockRows, pixels - first),
                               .offsets = &offset,
                               .taps = 1,
                               .depth = conv.channels};
        for (i64 index = 0; index < rows.count; ++index) {
            scratch.starts()[index] = part.data + (copy.first_row + first + index) * part.pixel_stride;
        }
        multiply_block(rows, copy.first_row + first, expansion.weights.after(column, 1, conv.channels), 0, columns,
                       columns, scratch, copy);
    }
}

}  // namespace

void convolve_depthwise(const Convolution<float>& conv, const Depthwise& how, const Destination<float>& destination,
                        const Task& task, i64 begin, i64 end) {
    auto [weights, group_width, strips, bands_alone, expansion] = how;
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    const i64 widest = ceil_div(conv.x.output, strips.pieces);
    const bool shorter = ceil_div(widest, kDepthwiseRun - 1) == ceil_div(widest, kDepthwiseRun);
    const i64 length = shorter ? kDepthwiseRun - 1 : kDepthwiseRun;
    const RunFunction compute_run = shorter ? run_function<kDepthwiseRun - 1>(conv.x, group_width)
                                            : run_function<kDepthwiseRun>(conv.x, group_width);
    const i64 width = depthwise_copy_width(conv.x, ceil_div(widest, length) * length, expansion != nullptr);

    if (const i64 band_units = conv.images * strips.pieces * ceil_div(conv.filters, conv.partition.span);
        end - begin == strips.bands * band_units) {
        strips.bands = bands_alone;
        end = bands_alone * band_units;
    }
    conv.partition.for_each_block(begin, end, conv.filters, [&](i64 block, i64 first_column, i64 last_column) {
        const auto [image, top, height, left, pixels] = strips.outputs_of(conv, block);
        const Region region{.image = image,
                            .top = conv.y.start(top),
                            .height = conv.y.reach(height),
                            .left = conv.x.start(left),
                            .width = width};
        for (i64 column = first_column; column < last_column; column += conv.partition.group) {
            const i64 columns = min(conv.partition.group, last_column - column);
            const i64 stride = ceil_div(columns, kPanelWidth) * kPanelWidth;
            if (expansion != nullptr) {
                const Patch<float> band{.sums = nullptr,
                                        .sums_stride = 0,
                                        .row = (region.image * conv.y.output + top) * conv.x.output,
                                        .rows = height * conv.x.output,
                                        .column = column,
                                        .columns = columns};
                expand(conv, *expansion, region, column, columns, scratch, stride, destination.cold_rows(band));
            } else {
                stage(conv, region, column, columns, scratch.rest(), stride);
            }
            for (i64 y = 0; y < height; ++y) {
                for (i64 x = 0; x < pixels; x += length) {
                    const Patch<float> patch{.sums = scratch.sums,
                                             .sums_stride = stride,
                                             .row = (region.image * conv.y.output + top + y) * conv.x.output + left + x,
                                             .rows = min(length, pixels - x),
                                             .column = column,
                                             .columns = columns};
                    const Outlet outlet = outlet_at(destination, patch, patch.rows == length && columns == stride);
                    if (expansion == nullptr) {
                        destination.prefetch(patch);
                    }
                    compute_run(conv,
                                {.input = scratch.rest() + (y * conv.y.stride * width + x * conv.x.stride) * stride,
                                 .row_step = conv.y.dilation * width * stride,
                                 .pixel_stride = stride,
                                 .weights = weights_of(conv, weights, group_width, column),
                                 .group_width = group_width,
                                 .sums = scratch.sums,
                                 .outlet = outlet});
                    if (!outlet.plain.applies) {
                        destination.write(patch);
                    }
                }
            }
        }
    });
}

}  // namespace ingot::INGOT_ISA
