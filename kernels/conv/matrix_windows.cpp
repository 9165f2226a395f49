#include "kernels/conv/matrix_windows.h"

#include "kernels/matmul/matrix_tiles.h"

namespace ingot::INGOT_ISA {
namespace {

/// Writes nothing but the part's channels of each pixel.
INGOT_INLINE void round_pixels(const ImagePart<float> part, const float* from, i64 count, u16* to, i64 stride) {
    const i64 paired = part.channels - part.channels % (2 * kLanes);
    for (; count > 0; --count, from += part.pixel_stride, to += stride) {
        round_to_bfloats(from, paired, to);
        for_each_vector(paired, part.channels, [&](auto lanes, i64 at) INGOT_INLINE_LAMBDA {
            store(lanes, to + at, to_bfloats(load(lanes, from + at)));
        });
    }
}

class MatrixWindows {
public:
    MatrixWindows(const Convolution<float>& conv, const WinogradWeights& weights, const Task& task)
        : conv_(conv),
          weights_(weights),
          task_(task),
          scratch_(*static_cast<BlockScratch*>(task.scratch)),
          layout_{.channels = conv.channels, .pools = conv.pooling != nullptr},
          side_(layout_.pools ? 2 : 1),
          strips_(strips()),
          together_(images_together()) {}

    Partition partition() const {
        return {.row_blocks = ceil_div(conv_.images, together_) * strips_.bands * strips_.pieces,
                .span = layout_.group,
                .group = layout_.group};
    }

    void run(const Destination<float>& destination, i64 begin, i64 end) const {
        const Partition own = partition();
        own.for_each_block(begin, end, conv_.filters, [&](i64 block, i64 first, i64 last) {
            if (!scratch_holds(task_, block)) {
                for_each_image(block, [&](const Region& outputs, i32* copy) {
                    round_inputs(inputs_under(conv_, outputs), reinterpret_cast<u16*>(copy));
                });
            }
            for (i64 column = first; column < last; column += own.group) {
                const i64 columns = min(own.group, last - column);
                Lookahead lookahead;
                if (column + columns < conv_.filters) {
                    ask_for_weights(column + columns, lookahead);
                } else if (block + 1 < own.row_blocks) {
                    ask_for_inputs(inputs_under(conv_, outputs_of(block + 1)), lookahead);
                }
                // Rounding nine lines takes about as long as a step of the unit.
                lookahead.spread_over(matrix_steps(rows_of(outputs_of(block)), layout_.lines, columns) +
                                      layout_.lines / 9 * ceil_div(columns, kPanelWidth));
                for (i64 panel = 0; panel < columns; panel += kPanelWidth) {
                    round_weights(column + panel, panels() + panel * layout_.lines, lookahead);
                }
                for_each_image(block, [&](const Region& outputs, const i32* copy) {
                    multiply(outputs, copy, column, columns, destination, lookahead);
                });
            }
        });
    }

private:
    /// Wide lines are cut, or a block would copy mostly what its neighbours copy too.
    Strips strips() const {
        const i64 pieces = ceil_div(conv_.x.output / side_, (layout_.most_pixels / 8 - 2) / side_);
        const i64 width = ceil_div(conv_.x.output / side_, pieces) * side_ + 2;
        const i64 height = conv_.y.output / side_;
        const i64 bands = ceil_div(height, (layout_.most_pixels / width - 2) / side_);
        return {.bands = min(bands > 1 ? bands + bands % 2 : bands, height), .pieces = pieces};
    }

    /// Small images share a block, and so the rounding of the weights.
    i64 images_together() const {
        const i64 fitting = layout_.most_pixels / ((conv_.y.output + 2) * (conv_.x.output + 2));
        return strips_.bands * strips_.pieces == 1 ? ceil_div(conv_.images, ceil_div(conv_.images, fitting)) : 1;
    }

    /// In the block's first image.
    Region outputs_of(i64 block) const {
        const auto [image, top, height, left, width] = strips_.outputs_of(conv_, block, side_);
        return {image * together_, top * side_, height * side_, left * side_, width * side_};
    }

    /// The pixels of the copy from the first window's corner to the last one's.
    static i64 rows_of(const Region& outputs) { return outputs.height * (outputs.width + 2) - 2; }

    i32* panels() const { return scratch_.rest<i32>() + layout_.weights; }

    /// Calls `body(outputs, copy)`.
    template <class Body>
    INGOT_INLINE void for_each_image(i64 block, Body body) const {
        Region outputs = outputs_of(block);
        i32* copy = scratch_.rest<i32>();
        for (const i64 last = min(outputs.image + together_, conv_.images); outputs.image < last; ++outputs.image) {
            body(outputs, copy);
            copy += (outputs.height + 2) * (outputs.width + 2) * layout_.pixel_stride;
        }
    }

    void round_inputs(const Region& region, u16* line) const {
        const i64 stride = 2 * layout_.pixel_stride;
        for (i64 y = region.top; y < region.top + region.height; ++y, line += region.width * stride) {
            const auto clear = [&](i64 first, i64 last) {
                __builtin_memset(line + first * stride, 0, (last - first) * stride * sizeof(u16));
            };
            const bool is_inside = y >= 0 && y < conv_.y.input;
            const i64 first = is_inside ? min(max(-region.left, 0), region.width) : 0;
            const i64 last = is_inside ? max(min(conv_.x.input - region.left, region.width), first) : 0;
            clear(0, conv_.channels % (2 * kMatrixSide) == 0 ? first : last);
            clear(last, region.width);
            u16* to = line + first * stride;
            for (const ImagePart<float>* part = conv_.parts; part != conv_.parts + conv_.part_count; ++part) {
                round_pixels(*part, part->pixel(region.image, y, region.left + first), last - first, to, stride);
                to += part->channels;
            }
        }
    }

    /// Makes a panel of `[tap][pairs of channels][16]`, each tap filled up to whole tiles.
    void round_weights(i64 column, i32* panel, Lookahead& lookahead) const {
        const Weights<float> taps = weights_.taps.after(column, 9, conv_.channels);
        const i64 tap_lines = layout_.lines / 9;
        const i32* codes = static_cast<const i32*>(taps.data) + taps.offset / 2;
        const float* units =
            static_cast<const float*>(taps.scales.data) + column * ceil_div(conv_.channels, kWinogradStretch);
        for (i64 pair = 0; pair < tap_lines; ++pair) {
            const auto put = [&](auto line_of) INGOT_INLINE_LAMBDA {
                unrolled<9>([&](int tap) INGOT_INLINE_LAMBDA {
                    store(AllLanes{}, panel + (tap * tap_lines + pair) * kPanelWidth, line_of(tap));
                });
            };
            if (2 * pair >= conv_.channels) {
                put([](int /*tap*/) { return Ints{}; });
            } else if (weights_.engine->steps == 2) {  // a word already has one tap of two channels
                const Floats unit = load(AllLanes{}, units + 2 * pair / kWinogradStretch * kPanelWidth);
                put([&](int tap) INGOT_INLINE_LAMBDA {
                    const Ints both = load(AllLanes{}, codes + (9 * pair + tap) * kPanelWidth);
                    return bfloats_in_pairs(convert<float>(both << 16 >> 16) * unit, convert<float>(both >> 16) * unit);
                });
            } else {
                const float* lines = taps.lines(9 * conv_.channels, 18 * pair, 18, scratch_.decoded);
                put([&](int tap) INGOT_INLINE_LAMBDA {
                    return bfloats_in_pairs(load(AllLanes{}, lines + tap * kPanelWidth),
                                            load(AllLanes{}, lines + (9 + tap) * kPanelWidth));
                });
            }
            lookahead.step();
        }
    }

    void ask_for_weights(i64 column, Lookahead& lookahead) const {
        const Weights<float> taps = weights_.taps.after(column, 9, conv_.channels);
        lookahead.add(static_cast<const i16*>(taps.data) + taps.offset,
                      layout_.group * 9 * conv_.channels * i64{sizeof(i16)});
    }

    void ask_for_inputs(const Region& region, Lookahead& lookahead) const {
        for (const ImagePart<float>* part = conv_.parts; part != conv_.parts + conv_.part_count; ++part) {
            lookahead.add(part->pixel(region.image, region.top, region.left),
                          region.width * part->pixel_stride * i64{sizeof(float)}, region.height,
                          part->row_stride * i64{sizeof(float)});
        }
    }

    void multiply(const Region& outputs, const i32* copy, i64 column, i64 columns,
                  const Destination<float>& destination, Lookahead& lookahead) const {
        const auto [image, top, height, left, width] = outputs;
        i64 offsets[9];
        for (i64 tap = 0; tap < 9; ++tap) {
            offsets[tap] = (tap / 3 * (width + 2) + tap % 3) * layout_.pixel_stride * kQuadBytes;
        }
        const MatrixProblem problem{.left = {.first = copy,
                                             .count = rows_of(outputs),
                                             .row_bytes = layout_.pixel_stride * kQuadBytes,
                                             .run_lines = layout_.lines / 9,
                                             .offsets = offsets,
                                             .pattern = {.results = width,
                                                         .period = width + 2,
                                                         .stride = layout_.pools ? width : conv_.x.output}},
                                    .panels = panels(),
                                    .lines = layout_.lines};
        const i64 across = conv_.x.output / side_;
        Patch<float> patch{.sums = scratch_.sums,
                           .sums_stride = kGroupWidth,
                           .row = (image * conv_.y.output + top) / side_ * across + left / side_,
                           .rows = width / 2,  // of a pooled line
                           .column = column,
                           .columns = columns};
        if (!layout_.pools) {
            multiply_on_matrix_unit(problem, patch, destination, lookahead);
            return;
        }
        float* const pixels = scratch_.rest() + layout_.unpooled;
        const Destination<float> unpooled{.data = pixels,
                                          .stride = kGroupWidth,
                                          .epilogue = conv_.pooling->before,
                                          .first_row = patch.row,
                                          .first_column = column};
        multiply_on_matrix_unit(problem, patch, unpooled, lookahead);
        for (i64 y = 0; y < height; y += 2, patch.row += across) {
            destination.prefetch(patch);
            conv_.pooling->pool(pixels + y * width * kGroupWidth, pixels + (y + 1) * width * kGroupWidth, patch);
            destination.write(patch);
        }
    }

    const Convolution<float>& conv_;
    const WinogradWeights& weights_;
    const Task& task_;
    BlockScratch& scratch_;
    WindowScratch layout_;
    i64 side_;  // of the squares of pixels that stay together
    Strips strips_;
    i64 together_;  // images in a block
};

}  // namespace

bool convolve_on_matrix_unit(const Convolution<float>& conv, const WinogradWeights& weights,
                             const Destination<float>& destination, const Task& task, i64 begin, i64 end) {
    if (!kHasMatrixUnit || (task.features & kMatrixUnit) == 0) {
        return false;
    }
    const MatrixWindows windows(conv, weights, task);
    conv.partition.share_out(windows.partition(), conv.filters, begin, end,
                             [&](i64 first, i64 last) { windows.run(destination, first, last); });
    return true;
}

}  // namespace ingot::INGOT_ISA
