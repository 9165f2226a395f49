// Winograd's minimal filtering for 3 x 3 convolutions.
//
// A tile of m x m outputs needs (m + 2)^2 products for each channel and filter instead of 9 m^2: input and filter are
// evaluated at m + 2 points along each axis, multiplied point by point, and interpolated back. Summed over the
// channels, each point is an ordinary matrix product. A block of tiles goes through all three steps while it is in the
// cache. With a dilation d, the pixels of a tile lie d apart, and d x d tiles are interleaved.
#include "kernels/convolution.h"

namespace ingot::INGOT_ISA {
namespace {

using blocking::kGroupWidth;
using blocking::kPanelWidth;

/// The coefficients, in x^2 and lowest first, of the product of (x^2 - p^2) over the points other than `skipped`.
struct Roots {
    float coefficients[4] = {1};
    int degree = 0;

    constexpr Roots(int tile, int skipped) {
        for (int pair = 0; pair < tile / 2; ++pair) {
            const float square = blocking::winograd_point(tile, pair) * blocking::winograd_point(tile, pair);
            for (int power = pair != skipped ? ++degree : -1; power >= 0; --power) {
                coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - square * coefficients[power];
            }
        }
    }

    /// Over every second value. The highest coefficient is 1.
    INGOT_INLINE Floats weigh(const Floats* values) const {
        Floats sum = values[2 * degree];
#pragma GCC unroll 4
        for (int power = 0; power < degree; ++power) {
            sum = values[2 * power] * coefficients[power] + sum;
        }
        return sum;
    }
};

template <int Count, class Body>
INGOT_INLINE void unrolled(Body body) {
    if constexpr (Count > 0) {
        unrolled<Count - 1>(body);
        body.template operator()<Count - 1>();
    }
}

/// The points come in the order 0, +p, -p for each pair, infinity.
template <int Tile, class In, class Out>
INGOT_INLINE void evaluate_line(In in, Out out) {
    Floats values[Tile + 2];
    unrolled<Tile + 2>([&]<int At>() INGOT_INLINE_LAMBDA { values[At] = in(At); });
    constexpr Roots kAll(Tile, -1);
    out(0, kAll.weigh(values));
    unrolled<Tile / 2>([&]<int Pair>() INGOT_INLINE_LAMBDA {
        constexpr Roots kOthers(Tile, Pair);
        constexpr float kPoint = blocking::winograd_point(Tile, Pair);
        const Floats odd = kOthers.weigh(values + 1);
        const Floats even = kOthers.weigh(values + 2);
        out(2 * Pair + 1, odd * kPoint + even);
        out(2 * Pair + 2, odd * -kPoint + even);
    });
    out(Tile + 1, kAll.weigh(values + 1));
}

constexpr float power_of(float base, int exponent) { return exponent == 0 ? 1 : base * power_of(base, exponent - 1); }

template <int Tile, class In, class Out>
INGOT_INLINE void interpolate_line(In in, Out out) {
    Floats mixed[2][Tile / 2];  // sums for the even outputs, differences for the odd
    unrolled<Tile / 2>([&]<int Pair>() INGOT_INLINE_LAMBDA {
        const Floats plus = in(2 * Pair + 1);
        const Floats minus = in(2 * Pair + 2);
        mixed[0][Pair] = plus + minus;
        mixed[1][Pair] = plus - minus;
    });
    unrolled<Tile>([&]<int At>() INGOT_INLINE_LAMBDA {
        Floats sum = At == 0 || At == Tile - 1 ? in(At == 0 ? 0 : Tile + 1) : splat(-0.0F);
        unrolled<Tile / 2>([&]<int Pair>() INGOT_INLINE_LAMBDA {
            constexpr float kPower = power_of(blocking::winograd_point(Tile, Pair), At);
            sum = mixed[At % 2][Pair] * kPower + sum;
        });
        out(At, sum);
    });
}

/// Where the tiles along one axis start.
template <int Tile>
struct TileAxis {
    i64 output;
    i64 dilation;

    i64 count() const { return output / (Tile * dilation) * dilation + min(output % (Tile * dilation), dilation); }
    i64 start_of(i64 tile) const { return tile + tile / dilation * (Tile - 1) * dilation; }
    /// The next start, or `output` and beyond after the last.
    i64 after(i64 start) const {
        return start + (dilation == 1 || (start + 1) % dilation == 0 ? (Tile - 1) * dilation : 0) + 1;
    }
};

template <int Tile>
class Winograd {
public:
    Winograd(const Convolution& conv, const Destination& destination, const Task& task)
        : conv_(conv),
          destination_(destination),
          task_(task),
          scratch_(*static_cast<BlockScratch*>(task.scratch)),
          across_{conv.x.output, conv.x.dilation},
          down_{conv.y.output, conv.y.dilation},
          tiles_(conv.images * down_.count() * across_.count()),
          tile_stride_(ceil_div(conv.channels, kPanelWidth) * kPanelWidth) {
        // One extra cache line keeps the points out of each other's cache sets.
        const i64 most_tiles = ceil_div(tiles_, conv.partition.row_blocks);
        input_stride_ = most_tiles * tile_stride_ + kPanelWidth;
        product_stride_ = most_tiles * kGroupWidth + kPanelWidth;
        inputs_ = zeros() + tile_stride_;
        products_ = inputs_ + kPoints * input_stride_;
    }

    void run(i64 begin, i64 end) {
        const Partition& partition = conv_.partition;
        partition.for_each_block(begin, end, conv_.filters, [&](i64 block, i64 first_column, i64 last_column) {
            const i64 first = partition.first_row(block, tiles_);
            const i64 count = partition.first_row(block + 1, tiles_) - first;
            if (!scratch_holds(task_, block)) {
                __builtin_memset(zeros(), 0, tile_stride_ * sizeof(float));
                for_each_tile(first, count, [&](i64 index, const Place& place) { transform_input(index, place); });
            }
            for (i64 column = first_column; column < last_column; column += partition.group) {
                const i64 columns = min(partition.group, last_column - column);
                const i64 upcoming =
                    destination_.is_cold && column + columns == conv_.filters && across_.dilation * down_.dilation == 1
                        ? min(count, tiles_ - first - count)
                        : 0;
                multiply_points(count, column, columns, first + count, upcoming);
                for_each_tile(first, count,
                              [&](i64 index, const Place& place) { transform_output(index, place, column, columns); });
            }
        });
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

    float* zeros() const { return scratch_.rest(); }

    Place place_of(i64 tile) const {
        const i64 line = tile / across_.count();
        return {.image = line / down_.count(),
                .y = down_.start_of(line % down_.count()),
                .x = across_.start_of(tile % across_.count())};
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

    void transform_input(i64 index, const Place& place) {
        float* points = inputs_ + index * tile_stride_;
        scratch_.starts[index] = points;
        const i64 stride = input_stride_;
        for (const ImagePart* part = conv_.parts; part != conv_.parts + conv_.part_count;
             points += part->channels, ++part) {
            const float* pixels[kSide][kSide];
            for (int row = 0; row < kSide; ++row) {
                for (int column = 0; column < kSide; ++column) {
                    const i64 y = conv_.y.start(place.y) + row * down_.dilation;
                    const i64 x = conv_.x.start(place.x) + column * across_.dilation;
                    const bool inside = y >= 0 && y < conv_.y.input && x >= 0 && x < conv_.x.input;
                    pixels[row][column] = inside ? part->pixel(place.image, y, x) : zeros();
                }
            }
            for_each_vector(0, part->channels, [&](auto lanes, i64 channel) INGOT_INLINE_LAMBDA {
                Floats half[kSide][kSide];
#pragma nounroll
                for (int row = 0; row < kSide; ++row) {
                    evaluate_line<Tile>([&](int at) { return load(lanes, pixels[row][at] + channel); },
                                        [&](int at, Floats value) { half[at][row] = value; });
                }
#pragma nounroll
                for (int column = 0; column < kSide; ++column) {
                    float* line = points + column * kSide * stride + channel;
                    evaluate_line<Tile>([&](int at) { return half[column][at]; },
                                        [&](int at, Floats value) { store(lanes, line + at * stride, value); });
                }
            });
        }
    }

    /// One row of the input pixels that a tile adds to its left neighbour's.
    void prefetch_input(const Place& place, i64 row) const {
        const i64 y = min(max(conv_.y.start(place.y) + row, 0), conv_.y.input - 1);
        for (const ImagePart* part = conv_.parts; part != conv_.parts + conv_.part_count; ++part) {
            const float* pixel = part->pixel(place.image, y, conv_.x.start(place.x) + 2);
            for (i64 x = 0; x < Tile; ++x, pixel += part->pixel_stride) {
                for (i64 channel = 0; channel < part->channels; channel += kPanelWidth) {
                    __builtin_prefetch(pixel + channel, 0, 2);
                }
            }
        }
    }

    /// Meanwhile fetches the input of `upcoming` tiles from `next` on.
    void multiply_points(i64 count, i64 column, i64 columns, i64 next, i64 upcoming) {
        Place place = place_of(next);
        i64 fetched = 0;  // rows of tiles

        const float* weights = conv_.weights.floats() + column * conv_.channels * kPoints;
        const i64 point_weights = ceil_div(columns, kPanelWidth) * kPanelWidth * conv_.channels;
        for (i64 point = 0; point < kPoints; ++point) {
            for (; fetched * kSide < (point + 1) * upcoming; ++fetched) {
                prefetch_input(place, fetched % kSide);
                place = fetched % kSide == kSide - 1 ? after(place) : place;
            }
            const i64 offset = point * input_stride_;
            multiply_group(
                {.starts = scratch_.starts, .count = count, .offsets = &offset, .taps = 1, .depth = conv_.channels},
                weights + point * point_weights,
                {.sums = products_ + point * product_stride_,
                 .sums_stride = kGroupWidth,
                 .row = 0,
                 .rows = count,
                 .column = 0,
                 .columns = columns},
                nullptr);
        }
    }

    void transform_output(i64 index, const Place& place, i64 first_column, i64 columns) {
        for_each_line(place, first_column, columns, [&](const Patch& patch) { destination_.prefetch(patch); });
        float* const sums = scratch_.sums;
        const i64 stride = product_stride_;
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
        for_each_line(place, first_column, columns, [&](const Patch& patch) { destination_.write(patch); });
    }

    template <class Body>
    INGOT_INLINE void for_each_line(const Place& place, i64 column, i64 columns, Body body) const {
        const i64 together = across_.dilation == 1 ? Tile : 1;  // pixels that are neighbours in the result
        for (i64 row = 0, y = place.y; row < Tile && y < conv_.y.output; ++row, y += down_.dilation) {
            for (i64 pixel = 0, x = place.x; pixel < Tile && x < conv_.x.output;
                 pixel += together, x += across_.dilation) {
                body({.sums = scratch_.sums + (row * Tile + pixel) * kGroupWidth,
                      .sums_stride = kGroupWidth,
                      .row = (place.image * conv_.y.output + y) * conv_.x.output + x,
                      .rows = min(together, conv_.x.output - x),
                      .column = column,
                      .columns = columns});
            }
        }
    }

    const Convolution& conv_;
    const Destination& destination_;
    const Task& task_;
    BlockScratch& scratch_;
    TileAxis<Tile> across_;
    TileAxis<Tile> down_;
    i64 tiles_;
    i64 tile_stride_;
    // Both are [point][tile][channel or filter]. The points are numbered column by column.
    float* inputs_;
    float* products_;
    i64 input_stride_;
    i64 product_stride_;
};

}  // namespace

void convolve_winograd(const Convolution& conv, i64 tile, const Destination& destination, const Task& task, i64 begin,
                       i64 end) {
    switch (tile) {
        case 2: Winograd<2>(conv, destination, task).run(begin, end); break;
        case 4: Winograd<4>(conv, destination, task).run(begin, end); break;
        default: Winograd<6>(conv, destination, task).run(begin, end);
    }
}

}  // namespace ingot::INGOT_ISA
