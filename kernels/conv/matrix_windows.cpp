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
          strips_(strips()) {}

    /// These are the caller's units, and each stands for its share of this kernel's own.
    void run(const Destination<float>& destination, i64 begin, i64 end) const {
        const Partition own{
            .row_blocks = conv_.images * strips_.bands * strips_.pieces, .span = layout_.group, .group = layout_.group};
        const auto units = [&](const Partition& of) { return of.row_blocks * ceil_div(conv_.filters, of.span); };
        const auto own_unit = [&](i64 unit) { return natural_div(unit * units(own), units(conv_.partition)); };
        own.for_each_block(own_unit(begin), own_unit(end), conv_.filters, [&](i64 block, i64 first, i64 last) {
            if (first < last && !scratch_holds(task_, block)) {
                round_inputs(inputs_under(conv_, outputs_of(block)));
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
                const Region outputs = outputs_of(block);
                const i64 rows = outputs.height * (outputs.width + 2) - 2;
                lookahead.spread_over(matrix_steps(rows, layout_.lines, columns) +
                                      layout_.lines / 9 * ceil_div(columns, kPanelWidth));
                round_weights(column, columns, lookahead);
                multiply(outputs, rows, column, columns, destination, lookahead);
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

    Region outputs_of(i64 block) const {
        const auto [image, top, height, left, width] = strips_.outputs_of(conv_, block, side_);
        return {image, top * side_, height * side_, left * side_, width * side_};
    }

    void round_inputs(const Region& region) const {
        const i64 stride = 2 * layout_.pixel_stride;
        u16* line = scratch_.rest<u16>();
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

    /// Makes panels of `[tap][pairs of channels][16]`, each tap filled up to whole tiles.
    void round_weights(i64 column, i64 columns, Lookahead& lookahead) const {
        const i64 tap_words = layout_.lines / 9 * kPanelWidth;
        const i64 pairs = conv_.channels / 2;
        for (i64 panel = 0; panel < columns; panel += kPanelWidth) {
            const Weights<float> taps = weights_.taps.after(column + panel, 9, conv_.channels);
            i32* const words = scratch_.rest<i32>() + layout_.weights + panel * layout_.lines;
            // `both_of(tap)` gives that tap of the pair's channels.
            const auto round_pair = [&](i64 pair, auto both_of) INGOT_INLINE_LAMBDA {
                unrolled<9>([&](int tap) INGOT_INLINE_LAMBDA {
                    store(AllLanes{}, words + tap * tap_words + pair * kPanelWidth, both_of(tap));
                });
                lookahead.step();
            };
            if (weights_.engine->steps == 2) {
                const i32* codes = static_cast<const i32*>(taps.data) + taps.offset / 2;
                const float* units = static_cast<const float*>(taps.scales.data) +
                                     (column + panel) * ceil_div(conv_.channels, kWinogradStretch);
                for (i64 pair = 0; pair < pairs; ++pair, codes += 9 * kPanelWidth) {
                    const Floats unit = load(AllLanes{}, units + 2 * pair / kWinogradStretch * kPanelWidth);
                    round_pair(pair, [&](int tap) INGOT_INLINE_LAMBDA {
                        const Ints both = load(AllLanes{}, codes + tap * kPanelWidth);
                        return bfloats_in_pairs(convert<float>(both << 16 >> 16) * unit,
                                                convert<float>(both >> 16) * unit);
                    });
                }
            } else {
                for (i64 pair = 0; pair < pairs; ++pair) {
                    const float* lines = taps.lines(9 * conv_.channels, 18 * pair, 18, scratch_.decoded);
                    round_pair(pair, [&](int tap) INGOT_INLINE_LAMBDA {
                        return bfloats_in_pairs(load(AllLanes{}, lines + tap * kPanelWidth),
                                                load(AllLanes{}, lines + (9 + tap) * kPanelWidth));
                    });
                }
            }
            for (i64 pair = pairs; pair % kMatrixSide != 0; ++pair) {
                round_pair(pair, [](int /*tap*/) { return Ints{}; });
            }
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

    void multiply(const Region& outputs, i64 rows, i64 column, i64 columns, const Destination<float>& destination,
                  Lookahead& lookahead) const {
        const auto [image, top, height, left, width] = outputs;
        i64 offsets[9];
        for (i64 tap = 0; tap < 9; ++tap) {
            offsets[tap] = (tap / 3 * (width + 2) + tap % 3) * layout_.pixel_stride * kQuadBytes;
        }
        const MatrixProblem problem{.left = {.first = scratch_.rest(),
                                             .count = rows,
                                             .row_bytes = layout_.pixel_stride * kQuadBytes,
                                             .run_lines = layout_.lines / 9,
                                             .offsets = offsets,
                                             .pattern = {.results = width,
                                                         .period = width + 2,
                                                         .stride = layout_.pools ? width : conv_.x.output}},
                                    .panels = scratch_.rest<i32>() + layout_.weights,
                                    .lines = layout_.lines};
        const i64 across = conv_.x.output / side_;
        Patch<float> patch{.sums = scratch_.sums,
                           .sums_stride = kGroupWidth,
                           .row = (image * conv_.y.output + top) / side_ * across + left / side_,
                           .rows = width / 2,  // of a pooled line
                           .column = column,
                           .columns = columns};
        if (!layout_.pools) {
            multiply_on_matrix_unit<MatrixOperands::kBfloats>(problem, patch, destination, lookahead);
            return;
        }
        float* const pixels = scratch_.rest() + layout_.unpooled;
        const Destination<float> unpooled{.data = pixels,
                                          .stride = kGroupWidth,
                                          .epilogue = conv_.pooling->before,
                                          .first_row = patch.row,
                                          .first_column = column};
        multiply_on_matrix_unit<MatrixOperands::kBfloats>(problem, patch, unpooled, lookahead);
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
};

}  // namespace

bool convolve_on_matrix_unit(const Convolution<float>& conv, const WinogradWeights& weights,
                             const Destination<float>& destination, const Task& task, i64 begin, i64 end) {
    if (!kHasMatrixUnit || (task.features & kMatrixUnit) == 0) {
        return false;
    }
    MatrixWindows(conv, weights, task).run(destination, begin, end);
    return true;
}

}  // namespace ingot::INGOT_ISA
