#include "kernels/conv/byte_winograd.h"

#include "kernels/matmul/shorts.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr int kSide = kByteTile + 2;
constexpr i64 kFewestTilesBesideDot = 32;  // fewer do not repay the evaluation of the taps
constexpr i64 kWordsAhead = 4 * kPanelWidth;

using Sums = Vec<u32>;  // they wrap

template <class In, class Out>
INGOT_INLINE void evaluate_pixels(In in, Out out) {
    const Shorts x[] = {in(0), in(1), in(2), in(3), in(4), in(5)};
    const Shorts even = x[4] - x[2];
    const Shorts odd = x[3] - x[1];
    const Shorts near_even = x[4] - (x[2] << 2);
    const Shorts near_odd = x[3] - (x[1] << 2);
    out(0, ((x[0] - x[2]) << 2) + even);
    out(1, near_even + near_odd);
    out(2, near_even - near_odd);
    out(3, even + (odd + odd));
    out(4, even - (odd + odd));
    out(5, x[5] - x[3] - (odd << 2));
}

template <int Point>
INGOT_INLINE Shorts taps_at(Shorts first, Shorts second, Shorts third) {
    const Shorts even = first + (Point <= 2 ? third : third << 2);
    const Shorts odd = Point <= 2 ? second : second + second;
    return Point == 0 ? first : Point == kSide - 1 ? third : Point % 2 == 1 ? even + odd : even - odd;
}

/// Gives 24 times the results.
template <class In, class Out>
INGOT_INLINE void interpolate_sums(In in, Out out) {
    const Sums near_sum = (in(1) + in(2)) << 2;
    const Sums near_difference = (in(1) - in(2)) << 2;
    const Sums far_sum = in(3) + in(4);
    const Sums far_difference = in(3) - in(4);
    out(0, in(0) * 6 + far_sum - near_sum);
    out(1, (far_difference << 1) - near_difference);
    out(2, (far_sum << 2) - near_sum);
    out(3, ((in(5) * 3 + far_difference) << 3) - near_difference);
}

template <int Parity>
INGOT_INLINE Shorts signed_bytes(Ints quads) {
    return bit_cast<Shorts>(Parity == 0 ? even_bytes<i16>(quads) : odd_bytes<i16>(quads));
}

/// One column of points of a panel, whose taps are `[9][quads][16]`. The points go `stride` apart.
template <int Column>
void evaluate_quads(const i32* taps, i64 quads, i32* to, i64 stride) {
    const i64 tap_stride = quads * kPanelWidth;
    for (i64 at = 0; at < tap_stride; at += kLanes) {
        unrolled<2>([&]<int Parity>(UnrolledStep<Parity>) INGOT_INLINE_LAMBDA {
            const auto across = [&](int y) INGOT_INLINE_LAMBDA {
                const auto tap = [&](int x) INGOT_INLINE_LAMBDA {
                    return signed_bytes<Parity>(load(AllLanes{}, taps + (3 * y + x) * tap_stride + at));
                };
                return taps_at<Column>(tap(0), tap(1), tap(2));
            };
            const Shorts rows[] = {across(0), across(1), across(2)};
            unrolled<kSide>([&]<int Row>(UnrolledStep<Row>) INGOT_INLINE_LAMBDA {
                i32* const place = to + Row * stride + Parity * tap_stride + at;
                if constexpr (kLanes == kPanelWidth) {  // each store opens a cache line, in one of twelve streams
                    __builtin_prefetch(place + kWordsAhead, 1);
                }
                store(AllLanes{}, place, bit_cast<Ints>(taps_at<Row>(rows[0], rows[1], rows[2])));
            });
        });
    }
}

class ByteWinograd {
public:
    ByteWinograd(const Convolution<u8>& conv, const Weights<u8>& weights, const Partition& partition, const Task& task)
        : conv_(conv),
          weights_(weights),
          task_(task),
          scratch_(*static_cast<BlockScratch*>(task.scratch)),
          partition_(partition),
          across_(ceil_div(conv.x.output, kByteTile)),
          down_(ceil_div(conv.y.output, kByteTile)),
          tiles_(conv.images * down_ * across_),
          layout_(conv.channels, ceil_div(tiles_, partition.row_blocks)) {}

    void run(const Destination<i32>& destination, i64 begin, i64 end) const {
        partition_.for_each_block(begin, end, conv_.filters, [&](i64 block, i64 first_column, i64 last_column) {
            const i64 first = partition_.first_row(block, tiles_);
            const i64 count = partition_.first_row(block + 1, tiles_) - first;
            if (!scratch_holds(task_, block)) {
                __builtin_memset(words(), conv_.padding ^ conv_.flip, conv_.channels);
                for (i64 index = 0; index < count; ++index) {
                    transform_input(index, outputs_of(first + index));
                }
            }
            for (i64 column = first_column; column < last_column; column += partition_.group) {
                const i64 columns = min(partition_.group, last_column - column);
                multiply(count, column, columns);
                for (i64 index = 0; index < count; ++index) {
                    transform_output(index, column, columns);
                    write(outputs_of(first + index), column, columns, destination);
                }
            }
        });
    }

private:
    i32* words() const { return scratch_.rest<i32>(); }

    Region outputs_of(i64 tile) const {
        const i64 line = natural_div(tile, across_);
        const i64 image = natural_div(line, down_);
        const i64 top = (line - image * down_) * kByteTile;
        const i64 left = (tile - line * across_) * kByteTile;
        return {.image = image,
                .top = top,
                .height = min(kByteTile, conv_.y.output - top),
                .left = left,
                .width = min(kByteTile, conv_.x.output - left)};
    }

    /// Each pixel counts as its unsigned code less 128.
    void transform_input(i64 index, const Region& outputs) const {
        const i32* pixels[kSide][kSide];
        for (i64 row = 0, y = conv_.y.start(outputs.top); row < kSide; ++row, ++y) {
            for (i64 column = 0, x = conv_.x.start(outputs.left); column < kSide; ++column, ++x) {
                const bool is_inside = y >= 0 && y < conv_.y.input && x >= 0 && x < conv_.x.input;
                pixels[row][column] =
                    is_inside ? reinterpret_cast<const i32*>(conv_.parts[0].pixel(outputs.image, y, x)) : words();
            }
        }
        i32* const points = words() + (index + 1) * layout_.tile_stride;
        scratch_.starts<i32>()[index] = points;
        const i64 stride = layout_.input_stride;
        const i64 quads = conv_.channels / kQuadBytes;
        const Ints flip = splat(conv_.flip != 0 ? 0 : static_cast<i32>(0x80808080U));
        for_each_vector(0, quads, [&](auto lanes, i64 quad) INGOT_INLINE_LAMBDA {
            Shorts half[2][kSide][kSide];
#pragma nounroll
            for (int row = 0; row < kSide; ++row) {
                Ints line[kSide];
                unrolled<kSide>([&](int at)
                                    INGOT_INLINE_LAMBDA { line[at] = load(lanes, pixels[row][at] + quad) ^ flip; });
                unrolled<2>([&]<int Parity>(UnrolledStep<Parity>) INGOT_INLINE_LAMBDA {
                    evaluate_pixels([&](int at) { return signed_bytes<Parity>(line[at]); },
                                    [&](int at, Shorts value) { half[Parity][at][row] = value; });
                });
            }
            for (int parity = 0; parity < 2; ++parity) {
#pragma nounroll
                for (int column = 0; column < kSide; ++column) {
                    i32* line = points + column * kSide * stride + parity * quads + quad;
                    evaluate_pixels(
                        [&](int at) { return half[parity][column][at]; },
                        [&](int at, Shorts value) { store(lanes, line + at * stride, bit_cast<Ints>(value)); });
                }
            }
        });
    }

    void multiply(i64 count, i64 column, i64 columns) const {
        constexpr decltype(&evaluate_quads<0>) kEvaluators[] = {evaluate_quads<0>, evaluate_quads<1>,
                                                                evaluate_quads<2>, evaluate_quads<3>,
                                                                evaluate_quads<4>, evaluate_quads<5>};
        constexpr i64 kWidth = kTilePanels * kPanelWidth;
        const TileTable& tiles = short_tiles(weights_.features);
        const i64 lines = conv_.channels / 2;
        const i64 panel_words = 9 * lines / 2 * kPanelWidth;
        i32* const points = words() + layout_.weights;
        for (i64 left = 0; left < columns; left += kWidth) {
            const i64 width = min(kWidth, columns - left);
            const i64 panels = ceil_div(width, kPanelWidth);
            const i64 stride = (panels * lines + 1) * kPanelWidth;
            const auto* taps = reinterpret_cast<const i32*>(weights_.after(column + left, 9, conv_.channels).data);
            const i64 share = panels * panel_words / lines / kBytePoints;
            for (i64 point = 0; point < kBytePoints; ++point) {
                for (i64 panel = 0; panel < panels && point % kSide == 0; ++panel) {
                    kEvaluators[point / kSide](taps + panel * panel_words, lines / 2,
                                               points + panel * lines * kPanelWidth, stride);
                }
                const i64 offset = point * layout_.input_stride;
                const Rows<float> rows{
                    .starts = scratch_.starts(),
                    .count = count,
                    .offsets = &offset,
                    .taps = 1,
                    .depth = lines,
                    .next = reinterpret_cast<const float*>(taps) + panels * panel_words + point * share * lines,
                    .next_share = share};
                const Patch<float> products{
                    .sums = scratch_.rest() + layout_.products + point * layout_.product_stride + left,
                    .sums_stride = kGroupWidth,
                    .row = 0,
                    .rows = count,
                    .column = 0,
                    .columns = width};
                multiply_words(tiles, rows, points + point % kSide * stride, {.lines = lines}, false, products,
                               nullptr);
            }
        }
    }

    void transform_output(i64 index, i64 column, i64 columns) const {
        constexpr u32 kInverseOfNine = 0x38E38E39;
        auto* const results = reinterpret_cast<i32*>(scratch_.sums);
        const u32* const products = scratch_.rest<u32>() + layout_.products + index * kGroupWidth;
        const i64 stride = layout_.product_stride;
        for (i64 filter = 0; filter < columns; filter += kLanes) {
            const Ints start = load(AllLanes{}, weights_.totals + column + filter) * (128 - weights_.zero_point);
            Sums half[kByteTile][kSide];
#pragma nounroll
            for (int across = 0; across < kSide; ++across) {
                const u32* line = products + across * kSide * stride + filter;
                interpolate_sums([&](int at) { return load(AllLanes{}, line + at * stride); },
                                 [&](int at, Sums value) { half[at][across] = value; });
            }
#pragma nounroll
            for (int row = 0; row < kByteTile; ++row) {
                interpolate_sums([&](int at) { return half[row][at]; },
                                 [&](int at, Sums value) {
                                     store(AllLanes{}, results + (row * kByteTile + at) * kGroupWidth + filter,
                                           (bit_cast<Ints>(value * kInverseOfNine) >> 6) + start);
                                 });
            }
        }
    }

    void write(const Region& outputs, i64 column, i64 columns, const Destination<i32>& destination) const {
        for (i64 row = 0; row < outputs.height; ++row) {
            destination.write(
                {.sums = reinterpret_cast<const i32*>(scratch_.sums) + row * kByteTile * kGroupWidth,
                 .sums_stride = kGroupWidth,
                 .row = (outputs.image * conv_.y.output + outputs.top + row) * conv_.x.output + outputs.left,
                 .rows = outputs.width,
                 .column = column,
                 .columns = columns});
        }
    }

    const Convolution<u8>& conv_;
    const Weights<u8>& weights_;
    const Task& task_;
    BlockScratch& scratch_;
    Partition partition_;
    i64 across_;
    i64 down_;
    i64 tiles_;
    ByteWinogradScratch<i64> layout_;
};

}  // namespace

void convolve_byte_winograd(const Convolution<u8>& conv, const Weights<u8>& weights, Strips strips, i64 tile_blocks,
                            const Destination<i32>& destination, const Task& task, i64 begin, i64 end) {
    const i64 tiles = conv.images * ceil_div(conv.y.output, kByteTile) * ceil_div(conv.x.output, kByteTile);
    const bool beats_dot = kHasShortDot && tiles >= kFewestTilesBesideDot;
    if ((weights.features & (beats_dot ? kMatrixUnit : kMatrixUnit | kDotProduct)) != 0) {
        convolve_staged(conv, weights, strips, false, destination, task, begin, end);
        return;
    }
    const Partition own{.row_blocks = tile_blocks, .span = conv.partition.group, .group = conv.partition.group};
    conv.partition.share_out(own, conv.filters, begin, end, [&](i64 first, i64 last) {
        ByteWinograd(conv, weights, own, task).run(destination, first, last);
    });
}

}  // namespace ingot::INGOT_ISA
