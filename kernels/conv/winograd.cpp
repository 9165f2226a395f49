#include "kernels/conv/winograd.h"

#include "kernels/matmul/floats.h"

namespace ingot::INGOT_ISA {
namespace {

// Energies are sums of squares over pixels and channels, each channel weighed by its importance to the filters.
constexpr float kMostEnergyRatio = 1024;  // of a tile to its quietest window; in an even picture it is under 8
constexpr float kHum = 0x1p-120F;         // every sum starts here, so that none is a denormal
constexpr float kLeastEnergy = 0x1p-90F;  // below this, squares may have vanished in the hum

INGOT_INLINE bool is_even_enough(float tile_energy, float window_energy) {
    return tile_energy > kLeastEnergy && tile_energy / kMostEnergyRatio - window_energy <= 0;  // false for infinities
}

/// Where the tiles along one axis start.
template <int Tile>
struct TileAxis {
    i64 output;
    i64 dilation;
    i64 count;

    explicit TileAxis(const Axis<i64>& axis)
        : output(axis.output), dilation(axis.dilation), count(tiles_along(axis, Tile)) {}

    i64 start_of(i64 tile) const { return tile + tile / dilation * (Tile - 1) * dilation; }
    /// How many of a tile's results lie inside the output.
    i64 filled(i64 start) const {
        return start + (Tile - 1) * dilation < output ? Tile : ceil_div(output - start, dilation);
    }
    /// The next start, or `output` and beyond after the last.
    i64 after(i64 start) const {
        return start + (dilation == 1 || (start + 1) % dilation == 0 ? (Tile - 1) * dilation : 0) + 1;
    }
};

template <int Tile>
class Winograd {
public:
    Winograd(const Convolution<float>& conv, const WinogradWeights& weights, const Destination<float>& destination,
             const Task& task, i64 group)
        : conv_(conv),
          weights_(weights_of_group(conv, weights, group)),
          destination_(destination.from(0, group * conv.filters)),
          group_(group),
          task_(task),
          scratch_(*static_cast<BlockScratch*>(task.scratch)),
          across_(conv.x),
          down_(conv.y),
          tiles_(conv.images * down_.count * across_.count),
          layout_(Tile, conv.channels, weights.engine->steps, ceil_div(tiles_, conv.partition.row_blocks)),
          inputs_(scratch_.rest() + layout_.inputs),
          products_(scratch_.rest() + layout_.products) {}

    void run(i64 block, i64 first_column, i64 last_column) {
        const Partition& partition = conv_.partition;
        const i64 first = partition.first_row(block, tiles_);
        const i64 count = partition.first_row(block + 1, tiles_) - first;
        if (!scratch_holds(task_, block * conv_.groups + group_)) {
            __builtin_memset(zeros(), 0, layout_.pixel_stride * sizeof(float));
            for_each_tile(first, count, [&](i64 index, const Place& place) {
                const bool is_even = transform_input(index, place) || passes_close_look(place);
                const auto round = weights_.engine->round;
                is_direct()[index] =
                    !is_even || (round != nullptr && !round(Tile, index, conv_.channels, layout_, scratch_.rest()));
            });
        }
        for (i64 column = first_column; column < last_column; column += partition.group) {
            const i64 columns = min(partition.group, last_column - column);
            weights_.engine->multiply({.tile = Tile,
                                       .count = count,
                                       .channels = conv_.channels,
                                       .column = column,
                                       .columns = columns,
                                       .layout = layout_,
                                       .scratch = scratch_},
                                      weights_);
            for_each_tile(first, count, [&](i64 index, const Place& place) {
                for_each_line(place, column, columns, [&](const Patch<float>& patch) { destination_.prefetch(patch); });
                is_direct()[index] ? convolve_directly(place, column, columns) : transform_output(index, columns);
                if (conv_.pooling != nullptr) {
                    pool_tile(column, columns);
                }
                for_each_line(place, column, columns, [&](const Patch<float>& patch) { destination_.write(patch); });
            });
        }
    }

private:
    static constexpr int kSide = Tile + 2;
    static constexpr int kPoints = kSide * kSide;

    /// A tile's first output pixel.
    struct Place {
        i64 image;
        i64 y;
        i64 x;
    };

    struct Pixels {
        const float* at[kSide][kSide];
        i64 stride;  // from one to its right neighbour in the image
    };

    static WinogradWeights weights_of_group(const Convolution<float>& conv, WinogradWeights all, i64 group) {
        const i64 skipped = group * ceil_div(conv.filters, kPanelWidth) * kPanelWidth;
        all.taps = all.taps.after(skipped, 9, conv.channels);
        all.importance += group * conv.channels;
        all.evaluated = all.evaluated != nullptr ? all.evaluated + skipped * conv.channels * kPoints : nullptr;
        return all;
    }

    bool* is_direct() const { return scratch_.template rest<bool>(); }  // for each tile of the block
    float* zeros() const { return scratch_.rest() + WinogradScratch<i64>::kZeros; }
    float* one_tile() const { return scratch_.rest() + layout_.one_tile; }

    Place place_of(i64 tile) const {
        const i64 line = tile / across_.count;
        return {.image = line / down_.count,
                .y = down_.start_of(line % down_.count),
                .x = across_.start_of(tile % across_.count)};
    }

    Place after(const Place& place) const {
        if (const i64 x = across_.after(place.x); x < conv_.x.output) {
            return {.image = place.image, .y = place.y, .x = x};
        }
        const i64 y = down_.after(place.y);
        return {.image = place.image + (y < conv_.y.output ? 0 : 1), .y = y < conv_.y.output ? y : 0, .x = 0};
    }

    template <class Body>
    INGOT_INLINE void for_each_tile(i64 first, i64 count, Body body) const {
        Place place = place_of(first);
        for (i64 index = 0; index < count; ++index, place = after(place)) {
            body(index, place);
        }
    }

    /// Calls `body(pixels, lanes, channel, channel_of_all_parts)` for each vector of a tile's channels.
    template <class Body>
    INGOT_INLINE void for_each_input_vector(const Place& place, Body body) const {
        i64 skipped = 0;
        for (const ImagePart<float>* part = conv_.parts; part != conv_.parts + conv_.part_count;
             skipped += part->channels, ++part) {
            Pixels pixels;
            pixels.stride = part->pixel_stride;
            const i64 top = conv_.y.start(place.y);
            const i64 left = conv_.x.start(place.x);
            const i64 step = across_.dilation * part->pixel_stride;
            const bool spans = left >= 0 && left + (kSide - 1) * across_.dilation < conv_.x.input;
#pragma nounroll
            for (int row = 0; row < kSide; ++row) {
                const i64 y = top + row * down_.dilation;
                const bool inside = y >= 0 && y < conv_.y.input;
                const float* first = part->pixel(place.image, y, left) + group_ * conv_.channels;
                for (int column = 0; column < kSide; ++column) {
                    pixels.at[row][column] = first + column * step;
                }
                for (int column = 0; column < kSide && !(inside && spans); ++column) {
                    const i64 x = left + column * across_.dilation;
                    pixels.at[row][column] = inside && x >= 0 && x < conv_.x.input ? pixels.at[row][column] : zeros();
                }
            }
            for_each_vector(0, min(part->channels, conv_.channels), [&](auto lanes, i64 channel) INGOT_INLINE_LAMBDA {
                body(pixels, lanes, channel, skipped + channel);
            });
        }
    }

    /// Returns true if four pixels, of which each window covers one, prove that the tile is even enough.
    bool transform_input(i64 index, const Place& place) {
        scratch_.starts()[index] = inputs_ + index * layout_.tile_stride;
        const bool is_rounded = weights_.engine->round != nullptr;
        float* const points = is_rounded ? one_tile() : inputs_ + index * layout_.tile_stride;
        const i64 stride = is_rounded ? layout_.pixel_stride : layout_.input_stride;
        const auto second = [](i64 filled) { return filled > 2 ? min(filled, Tile - 1) : filled - 1; };
        const i64 rows[] = {min(down_.filled(place.y), 2), second(down_.filled(place.y))};
        const i64 columns[] = {min(across_.filled(place.x), 2), second(across_.filled(place.x))};
        Floats energy = splat(kHum);
        Floats witnesses[] = {energy, energy, energy, energy};
        for_each_input_vector(place, [&](const Pixels& pixels, auto lanes, i64 channel, i64 own) INGOT_INLINE_LAMBDA {
            const Floats importance = load(lanes, weights_.importance + own);
            Floats half[kSide][kSide];
#pragma nounroll
            for (int row = 0; row < kSide; ++row) {
                // This vector's share of the pixels that the next tile adds to the row.
                for (int line = 0; line < Tile * kLanes; line += kPanelWidth) {
                    __builtin_prefetch(pixels.at[row][2] + Tile * (pixels.stride + channel) + line, 0, 2);
                }
                Floats squares = splat(kHum);
                evaluate_line<Tile>(
                    [&](int at) {
                        const Floats value = load(lanes, pixels.at[row][at] + channel);
                        squares = value * value + squares;
                        return value;
                    },
                    [&](int at, Floats value) { half[at][row] = value; });
                energy = squares * importance + energy;
            }
            unrolled<4>([&]<int At>(UnrolledStep<At>) INGOT_INLINE_LAMBDA {
                const Floats value = load(lanes, pixels.at[rows[At / 2]][columns[At % 2]] + channel);
                witnesses[At] = (value * value + kHum) * importance + witnesses[At];
            });
#pragma nounroll
            for (int column = 0; column < kSide; ++column) {
                float* line = points + column * kSide * stride + own;
                evaluate_line<Tile>([&](int at) { return half[column][at]; },
                                    [&](int at, Floats value) { store(lanes, line + at * stride, value); });
            }
        });
        const auto least = [](Floats a, Floats b) { return a < b ? a : b; };
        return is_even_enough(sum_of_lanes(energy), sum_of_lanes(least(least(witnesses[0], witnesses[1]),
                                                                       least(witnesses[2], witnesses[3]))));
    }

    /// Weighs every window, less its loudest pixel, whose tap may be small. A tile of nothing but zeros passes too.
    [[gnu::noinline]] bool passes_close_look(const Place& place) const {
        Floats pixel_energies[kSide][kSide];
        for_each_sum(pixel_energies, [](i64, i64, Floats& sum) { sum = splat(kHum); });
        Vec<i32> bits = {};
        for_each_input_vector(place, [&](const Pixels& pixels, auto lanes, i64 channel, i64 own) INGOT_INLINE_LAMBDA {
            const Floats importance = load(lanes, weights_.importance + own);
#pragma nounroll
            for (int row = 0; row < kSide; ++row) {
                for (int column = 0; column < kSide; ++column) {
                    const Floats value = load(lanes, pixels.at[row][column] + channel);
                    pixel_energies[row][column] = (value * value + kHum) * importance + pixel_energies[row][column];
                    bits |= bit_cast<Vec<i32>>(value) << 1;
                }
            }
        });
        float energies[kSide][kSide];
        float energy = 0;
#pragma nounroll
        for (int pixel = 0; pixel < kPoints; ++pixel) {
            energy += energies[pixel / kSide][pixel % kSide] =
                sum_of_lanes(pixel_energies[pixel / kSide][pixel % kSide]);
        }
        float quietest = energy;
        for (i64 row = 0; row < down_.filled(place.y); ++row) {
            for (i64 column = 0; column < across_.filled(place.x); ++column) {
                float window = 0;
                float loudest = 0;
                for (int tap = 0; tap < 9; ++tap) {
                    const float pixel = energies[row + tap / 3][column + tap % 3];
                    window += pixel;
                    loudest = pixel > loudest ? pixel : loudest;
                }
                quietest = window - loudest < quietest ? window - loudest : quietest;
            }
        }
        return is_even_enough(energy, quietest) || fold_lanes(bits, [](auto a, auto b) { return a | b; }) == 0;
    }

    [[gnu::noinline]] void convolve_directly(const Place& place, i64 column, i64 columns) {
        for_each_input_vector(place, [&](const Pixels& pixels, auto lanes, i64 channel, i64 own) INGOT_INLINE_LAMBDA {
#pragma nounroll
            for (int pixel = 0; pixel < kPoints; ++pixel) {
                store(lanes, one_tile() + pixel * layout_.pixel_stride + own,
                      load(lanes, pixels.at[pixel / kSide][pixel % kSide] + channel));
            }
        });
        const float* windows[Tile * Tile];
        for (int window = 0; window < Tile * Tile; ++window) {
            windows[window] = one_tile() + (window / Tile * kSide + window % Tile) * layout_.pixel_stride;
        }
        const i64 steps = weights_.engine->steps;
        constexpr i64 kChannels = 16;  // at a time
        i64 offsets[9 * kChannels];
        __builtin_memset(scratch_.sums, 0, sizeof(float) * Tile * Tile * kGroupWidth);
        for (i64 first = 0; first < conv_.channels; first += kChannels) {
            const i64 runs = 9 * min(kChannels, conv_.channels - first);
            for (i64 run = 0; run < runs; ++run) {
                const i64 tap = run / steps % 9;
                offsets[run] =
                    (tap / 3 * kSide + tap % 3) * layout_.pixel_stride + first + run / steps / 9 * steps + run % steps;
            }
            accumulate_group({.starts = windows, .count = Tile * Tile, .offsets = offsets, .taps = runs, .depth = 1},
                             weights_.taps.after(column, 9, conv_.channels), 9 * conv_.channels, 9 * first,
                             patch_at(scratch_.sums, Tile * Tile, columns), scratch_);
        }
    }

    static Patch<float> patch_at(const float* sums, i64 rows, i64 columns) {
        return {.sums = sums, .sums_stride = kGroupWidth, .row = 0, .rows = rows, .column = 0, .columns = columns};
    }

    void transform_output(i64 index, i64 columns) {
        float* const sums = scratch_.sums;
        const i64 stride = layout_.product_stride;
        for (i64 filter = 0; filter < columns; filter += kLanes) {
            Floats half[Tile][kSide];
#pragma nounroll
            for (int column = 0; column < kSide; ++column) {
                const float* line = products_ + index * kGroupWidth + column * kSide * stride + filter;
                interpolate_line<Tile>([&](int at) { return load(AllLanes{}, line + at * stride); },
                                       [&](int at, Floats value) { half[at][column] = value; });
            }
#pragma nounroll
            for (int row = 0; row < Tile; ++row) {
                interpolate_line<Tile>([&](int at) { return half[row][at]; },
                                       [&](int at, Floats value) {
                                           store(AllLanes{}, sums + (row * Tile + at) * kGroupWidth + filter, value);
                                       });
            }
        }
    }

    /// Leaves the pooled pixels in the tile's upper left quarter.
    [[gnu::noinline]] void pool_tile(i64 column, i64 columns) const {
        constexpr i64 kLine = Tile * kGroupWidth;
        float* const sums = scratch_.sums;
        Patch<float> tile = patch_at(sums, Tile * Tile, columns);
        tile.column = destination_.first_column + column;
        conv_.pooling->before.apply(conv_.pooling->before.closure, tile, sums, kGroupWidth);
        for (i64 row = 0; row < Tile / 2; ++row) {
            conv_.pooling->pool(sums + 2 * row * kLine, sums + (2 * row + 1) * kLine,
                                patch_at(sums + row * kLine, Tile / 2, columns));
        }
    }

    template <class Body>
    INGOT_INLINE void for_each_line(const Place& place, i64 column, i64 columns, Body body) const {
        const int halved = conv_.pooling != nullptr ? 1 : 0;
        const i64 side = Tile >> halved;
        const i64 height = conv_.y.output >> halved;
        const i64 width = conv_.x.output >> halved;
        const i64 together = across_.dilation == 1 ? side : 1;  // pixels that are neighbours in the result
        for (i64 row = 0, y = place.y >> halved; row < side && y < height; ++row, y += down_.dilation) {
            for (i64 pixel = 0, x = place.x >> halved; pixel < side && x < width;
                 pixel += together, x += across_.dilation) {
                body({.sums = scratch_.sums + (row * Tile + pixel) * kGroupWidth,
                      .sums_stride = kGroupWidth,
                      .row = (place.image * height + y) * width + x,
                      .rows = min(together, width - x),
                      .column = destination_.first_column + column,
                      .columns = columns});
            }
        }
    }

    const Convolution<float>& conv_;
    WinogradWeights weights_;
    Destination<float> destination_;
    i64 group_;
    const Task& task_;
    BlockScratch& scratch_;
    TileAxis<Tile> across_;
    TileAxis<Tile> down_;
    i64 tiles_;
    WinogradScratch<i64> layout_;
    float* inputs_;  // the points of both are numbered column by column
    float* products_;
};

}  // namespace

void convolve_winograd(const Convolution<float>& conv, const WinogradWeights& weights, i64 tile,
                       const Destination<float>& destination, const Task& task, i64 begin, i64 end) {
    conv.partition.for_each_block(begin, end, conv.filters, [&](i64 position, i64 first, i64 last) {
        const i64 block = position / conv.groups;
        const i64 group = position % conv.groups;
        switch (tile) {
            case 2: Winograd<2>(conv, weights, destination, task, group).run(block, first, last); break;
            case 4: Winograd<4>(conv, weights, destination, task, group).run(block, first, last); break;
            default: Winograd<6>(conv, weights, destination, task, group).run(block, first, last);
        }
    });
}

}  // namespace ingot::INGOT_ISA
