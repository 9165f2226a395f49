#include "kernels/conv/depthwise.h"

namespace ingot::INGOT_ISA {
namespace {

/// One run of output pixels in one row, for all channels of the copy.
struct Run {
    const float* input;
    i64 row_step;  // from one row of taps to the next
    i64 pixel_stride;
    const float* weights;
    i64 panel_stride;
    i64 turns;
    i64 turn_step;  // in the weights
    i64 planes;
    i64 plane_step;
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

/// What the passes over a window are.
enum class Passes : u8 { kOne, kPlanes, kTurnsOfPlanes };

/// Each lane takes the value of the one before it in its ring.
template <int... Lane>
INGOT_INLINE Floats turn(Floats sums) {
    if constexpr (sizeof...(Lane) < kLanes) {
        return turn<Lane..., sizeof...(Lane)>(sums);
    } else {
        return __builtin_shufflevector(sums, sums, (Lane - Lane % kRing + (Lane + kRing - 1) % kRing)...);
    }
}

/// Computes a run for each vector of channels. `add(sums, input, weights)` adds one window for each pixel.
template <Passes Kind, int Length, class Add>
INGOT_INLINE void for_each_channel_vector(const Convolution<float>& conv, const Run& run, Add add) {
    const i64 turns = Kind == Passes::kTurnsOfPlanes ? run.turns : 1;
    const i64 planes = Kind == Passes::kOne ? 1 : run.planes;
    for (i64 channel = 0; channel < run.pixel_stride; channel += kLanes) {
        Floats sums[Length][1] = {};
#pragma nounroll
        for (i64 done = 0; done < turns; ++done) {
            // A vector that is one ring cannot swap with its neighbour, and does the neighbour's share instead.
            const i64 source = kLanes == kRing && done + kRing < turns ? channel ^ kRing : channel;
            if (done == kRing) {
                for_each_sum(sums, [](i64, i64, Floats& sum) { sum = swap_lanes<kRing>(sum); });
            }
            if (turns == 2) {
                for_each_sum(sums, [](i64, i64, Floats& sum) { sum = swap_lanes<1>(sum); });
            } else if (turns > 2) {
                for_each_sum(sums, [](i64, i64, Floats& sum) { sum = turn(sum); });
            }
            const float* weights = run.weights + natural_div(source, kPanelWidth) * run.panel_stride +
                                   (source & (kPanelWidth - 1)) + done * run.turn_step;
#pragma nounroll
            for (i64 plane = 0; plane < planes; ++plane) {
                add(sums, run.input + source + plane * run.plane_step,
                    weights + plane * conv.y.taps * conv.x.taps * kPanelWidth);
            }
        }
        run.deliver(sums, channel);
    }
}

/// Adds some neighbouring taps of a row. Loads each input pixel once for all the windows that it is in.
template <int Taps, int Stride, int Length>
INGOT_INLINE void slide(Floats (&sums)[Length][1], const float* input, i64 pixel_stride, const float* weights) {
#pragma GCC unroll 32
    for (int x = 0; x < (Length - 1) * Stride + Taps; ++x) {
        const Floats pixel = load(AllLanes{}, input + x * pixel_stride);
#pragma GCC unroll 8
        for (int tap = 0; tap < Taps; ++tap) {
            if (x >= tap && (x - tap) % Stride == 0 && (x - tap) / Stride < Length) {
                Floats& sum = sums[(x - tap) / Stride][0];
                sum = multiply_add(pixel, load(AllLanes{}, weights + tap * kPanelWidth), sum);
            }
        }
    }
}

template <int Taps, int Stride, int Length, Passes Kind = Passes::kOne>
void sliding_run(const Convolution<float>& conv, const Run& run) {
    const i64 stride = run.pixel_stride;
    const auto add = [&](Floats(&sums)[Length][1], const float* input, const float* weights) INGOT_INLINE_LAMBDA {
#pragma nounroll
        for (i64 y = 0; y < conv.y.taps; ++y, weights += Taps * kPanelWidth, input += run.row_step) {
            slide<Taps, Stride>(sums, input, stride, weights);
        }
    };
    for_each_channel_vector<Kind, Length>(conv, run, add);
}

/// For any number of touching taps.
template <int Length>
void wide_run(const Convolution<float>& conv, const Run& run) {
    constexpr int kTogether = 4;
    const i64 stride = run.pixel_stride;
    const auto add = [&](Floats(&sums)[Length][1], const float* input, const float* weights) INGOT_INLINE_LAMBDA {
        for (i64 y = 0; y < conv.y.taps; ++y, weights += conv.x.taps * kPanelWidth, input += run.row_step) {
            i64 tap = 0;
#pragma nounroll
            for (; tap + kTogether <= conv.x.taps; tap += kTogether) {
                slide<kTogether, 1>(sums, input + tap * stride, stride, weights + tap * kPanelWidth);
            }
#pragma nounroll
            for (; tap < conv.x.taps; ++tap) {
                slide<1, 1>(sums, input + tap * stride, stride, weights + tap * kPanelWidth);
            }
        }
    };
    for_each_channel_vector<Passes::kOne, Length>(conv, run, add);
}

template <int Length, Passes Kind = Passes::kOne>
void general_run(const Convolution<float>& conv, const Run& run) {
    const auto add = [&](Floats(&sums)[Length][1], const float* window, const float* weights) INGOT_INLINE_LAMBDA {
        for (i64 y = 0; y < conv.y.taps; ++y) {
            for (i64 tap = 0; tap < conv.x.taps; ++tap, weights += kPanelWidth) {
                const float* input = window + y * run.row_step + tap * conv.x.dilation * run.pixel_stride;
#pragma GCC unroll 8
                for (int x = 0; x < Length; ++x) {
                    sums[x][0] = multiply_add(load(AllLanes{}, input + x * conv.x.stride * run.pixel_stride),
                                              load(AllLanes{}, weights), sums[x][0]);
                }
            }
        }
    };
    for_each_channel_vector<Kind, Length>(conv, run, add);
}

using RunFunction = void (*)(const Convolution<float>&, const Run&);

template <int Length>
RunFunction run_function(const Axis<i64>& x, const Depthwise& how) {
    constexpr RunFunction kSliding[3][2] = {{sliding_run<3, 1, Length>, sliding_run<3, 2, Length>},
                                            {sliding_run<5, 1, Length>, sliding_run<5, 2, Length>},
                                            {sliding_run<7, 1, Length>, general_run<Length>}};
    const bool common = (x.taps == 3 || x.taps == 5 || x.taps == 7) && x.stride <= 2 && x.dilation == 1;
    const bool is_commonest = common && x.taps == 3 && x.stride == 1;
    if (how.group_width > 1) {
        return is_commonest ? sliding_run<3, 1, Length, Passes::kTurnsOfPlanes>
                            : general_run<Length, Passes::kTurnsOfPlanes>;
    }
    if (how.z.taps > 1 || how.z.pad != 0 || how.z.reach(how.z.output) > how.z.input) {
        return is_commonest ? sliding_run<3, 1, Length, Passes::kPlanes> : general_run<Length, Passes::kPlanes>;
    }
    if (common) {
        return kSliding[x.taps / 2 - 1][x.stride - 1];
    }
    return x.stride == 1 && x.dilation == 1 ? wide_run<Length> : general_run<Length>;
}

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
    auto [weights, z, group_width, strips, bands_alone, expansion, projection] = how;
    auto& scratch = *static_cast<BlockScratch*>(task.scratch);
    const i64 widest = ceil_div(conv.x.output, strips.pieces);
    const bool shorter = ceil_div(widest, kDepthwiseRun - 1) == ceil_div(widest, kDepthwiseRun);
    const i64 length = shorter ? kDepthwiseRun - 1 : kDepthwiseRun;
    const RunFunction compute_run =
        shorter ? run_function<kDepthwiseRun - 1>(conv.x, how) : run_function<kDepthwiseRun>(conv.x, how);
    const i64 width = depthwise_copy_width(conv.x, ceil_div(widest, length) * length, expansion != nullptr);

    if (const i64 band_units = conv.images * strips.pieces * ceil_div(conv.filters, conv.partition.span);
        end - begin == strips.bands * band_units) {
        strips.bands = bands_alone;
        end = bands_alone * band_units;
    }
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
            if (expansion != nullptr) {
                const Patch<float> band{.sums = nullptr,
                                        .sums_stride = 0,
                                        .row = first_row,
                                        .rows = height * conv.x.output,
                                        .column = column,
                                        .columns = columns};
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
            for (i64 y = 0; y < height; ++y) {
                for (i64 x = 0; x < pixels; x += length) {
                    const Patch<float> patch{.sums = scratch.sums,
                                             .sums_stride = stride,
                                             .row = first_row + y * conv.x.output + left + x,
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
                                 .weights = panels,
                                 .panel_stride = depth * kPanelWidth,
                                 .turns = group_width,
                                 .turn_step = z.taps * taps * kPanelWidth,
                                 .planes = planes.count,
                                 .plane_step = plane_floats,
                                 .sums = scratch.sums,
                                 .outlet = outlet});
                    if (!outlet.plain.applies) {
                        destination.write(patch);
                    }
                }
            }
        }
        if (projection != nullptr) {
            project(*projection, conv.filters, first_row, height * pixels, scratch, result);
        }
    });
}

}  // namespace ingot::INGOT_ISA
