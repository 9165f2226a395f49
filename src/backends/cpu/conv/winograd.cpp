// Winograd's method, with a method for each size of tile.
#include "kernels/conv/winograd.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>

#include "backends/cpu/convolution.h"

namespace ingot::cpu {
namespace {

constexpr i64 kTaps = 9;

float largest_magnitude(std::span<const float> numbers) {
    return std::abs(std::ranges::max(numbers, {}, [](float number) { return std::abs(number); }));
}

/// Whole numbers, or small ones over a power of two, as in a count over a mask or a binomial blur. The direct method's
/// sums are then exact, and models compare them for equality.
bool has_exact_sums(std::span<const float> filter) {
    constexpr int kFewBits = 6;
    const double unit = std::min(1.0, std::ldexp(1.0, std::ilogb(largest_magnitude(filter)) - kFewBits));
    return std::ranges::all_of(filter, [&](float weight) { return weight / unit == std::trunc(weight / unit); });
}

/// The guard listens to all channels together, so it cannot speak for a filter that hears few of them.
bool ignores_most_channels(std::span<const float> filter) {
    i64 ignored = 0;
    for (std::size_t first = 0; first < filter.size(); first += kTaps) {
        ignored += largest_magnitude(filter.subspan(first, kTaps)) == 0 ? kTaps : 0;
    }
    return 2 * ignored >= length(filter);
}

/// A masked convolution must not see through its taps of zero, not even by rounding.
bool masks_a_tap(std::span<const float> filter) {
    std::bitset<kTaps> used;
    for (std::size_t position = 0; position < filter.size() && !used.all(); ++position) {
        used[position % kTaps] = used[position % kTaps] || filter[position] != 0;
    }
    return !used.all();
}

/// Whether the method rounds no worse than its guard allows for. `weights` is `[filters, channels, 3, 3]`.
bool bears_winograd(const Tensor& weights) {
    constexpr float kLargest = 0x1p32F;  // so that no sum overflows in a tile whose squares do not
    std::vector<float> filter(weights.shape()[1] * kTaps);
    for (i64 first = 0; first < weights.count(); first += length(filter)) {
        std::memcpy(filter.data(), weights.bytes().data() + (first * sizeof(float)), filter.size() * sizeof(float));
        const float largest = largest_magnitude(filter);
        const bool is_alive = largest > 0x1p-100F;  // training leaves some filters to decay to nothing
        if (largest > kLargest ||
            (is_alive && (has_exact_sums(filter) || ignores_most_channels(filter) || masks_a_tap(filter)))) {
            return false;
        }
    }
    return true;
}

Tensor channel_importance(const Tensor& weights) {
    const i64 channels = weights.shape()[1];
    std::vector<double> sums(channels);
    for (i64 position = 0, count = weights.count(); position < count;) {
        for (double& sum : sums) {
            for (const i64 end = position + kTaps; position < end; ++position) {
                sum += double{weights.at<float>(position)} * weights.at<float>(position);
            }
        }
    }
    const double most = std::max(std::ranges::max(sums), std::numeric_limits<double>::min());
    std::vector<float> shares;
    for (const double sum : sums) {
        shares.push_back(std::max(static_cast<float>(sum / most), std::numeric_limits<float>::min()));
    }
    return Tensor::of({channels}, std::move(shares));
}

using FilterRow = std::array<double, 3>;

/// What each of Winograd's points weighs the three taps with, in the kernel's order of points.
std::vector<FilterRow> filter_transform(i64 tile) {
    std::vector<double> points{0};
    for (int pair = 0; pair < tile / 2; ++pair) {
        const double point = host::winograd_point(static_cast<int>(tile), pair);
        points.insert(points.end(), {point, -point});
    }
    std::vector<FilterRow> rows;
    for (const double point : points) {
        double scale = 1;
        for (const double other : points) {
            scale /= other == point ? 1 : point - other;
        }
        rows.push_back({scale, scale * point, scale * point * point});
    }
    rows.push_back({0, 0, 1});
    return rows;
}

double dot(const FilterRow& a, const FilterRow& b) { return (a[0] * b[0]) + (a[1] * b[1]) + (a[2] * b[2]); }

void transform_filter(const Tensor& weights, i64 position, const std::vector<FilterRow>& transform, float* out,
                      i64 point_stride) {
    std::array<FilterRow, 3> taps{};
    for (i64 tap = 0; tap < 9; ++tap) {
        taps[tap / 3][tap % 3] = weights.at<float>((position * 9) + tap);
    }
    for (const FilterRow& across : transform) {
        const FilterRow column = {dot(across, taps[0]), dot(across, taps[1]), dot(across, taps[2])};
        for (const FilterRow& down : transform) {
            *out = static_cast<float>(dot(down, column));
            out += point_stride;
        }
    }
}

Value* pack_winograd(Builder& builder, const Tensor& weights, i64 tile) {
    const i64 filters = weights.shape()[0];
    const i64 channels = weights.shape()[1];
    const i64 group = column_group(filters);
    const i64 points = (tile + 2) * (tile + 2);
    const i64 padded = round_up(filters, kPanelWidth).value();
    const std::vector<FilterRow> transform = filter_transform(tile);
    std::vector<float> packed(padded * channels * points);
    for (i64 panel = 0; panel < filters; panel += kPanelWidth) {
        const i64 first = panel / group * group;
        const i64 point_stride = std::min(group, padded - first) * channels;
        float* lines = packed.data() + (((first * points) + panel - first) * channels);
        for (i64 channel = 0; channel < channels; ++channel) {
            for (i64 lane = 0; lane < std::min(kPanelWidth, filters - panel); ++lane) {
                transform_filter(weights, ((panel + lane) * channels) + channel, transform,
                                 lines + (channel * kPanelWidth) + lane, point_stride);
            }
        }
    }
    const i64 count = length(packed);
    return builder.constant(Tensor::of({count}, std::move(packed)));
}

struct Winograd final : ConvOffer {
    i64 tile;
    Value* taps = nullptr;
    Value* importance = nullptr;

    Winograd(const Node& node, i64 side) : ConvOffer(node, true), tile(side) { rounds_differently = true; }

    i64 points() const { return (tile + 2) * (tile + 2); }
    /// How many tiles go through the method together. More need more cache; fewer read the weights more often.
    i64 block_tiles() const { return (conv.channels < 256 ? 30 : 54) * block_percent / 100; }

    void visit(FieldVisitor& visit) override {
        ConvOffer::visit(visit);
        visit("taps", taps);
        visit("importance", importance);
    }

    void pack(Builder& builder) override {
        const Tensor given = *constant_of(weights.data);
        importance = builder.constant(channel_importance(given));
        taps = packed_direct(builder, "f32").data;
        weights.data = pack_winograd(builder, given, tile);
    }

    Launches launches(const Node& node) const override {
        CpuWriter out(fmt::format("conv.winograd{0}x{0}", tile), Tuning::kTuned, "conv/winograd.h");
        out.link("conv/winograd.cpp");
        out.link("matmul/floats.cpp");
        write_destination(out, node);
        const Size tiles = conv.images * host::tiles_along(conv.y, tile) * host::tiles_along(conv.x, tile);
        const Blocks blocks{ceil_div(tiles, block_tiles()), column_group(conv.filters), conv.filters};
        write_convolution(out, conv, blocks);
        out.line("convolve_winograd(conv, {}, {}, destination, task, begin, end);",
                 out.fields({{"transformed", out.input(weights.data)},
                             {"taps", out.input(taps)},
                             {"importance", out.input(importance)}}),
                 tile);
        const host::WinogradScratch<Size> scratch(tile, conv.channels, min(tiles, block_tiles()));
        return {out.finish(work_of(conv, blocks, scratch.floats * 4, conv.filters * kTaps * conv.channels))};
    }
};

template <i64 Tile>
Answer offer_winograd(const Node& node, const Request& /*request*/) {
    if (const char* reason = why_not_floats(node)) {
        return reason;
    }
    Winograd offer(node, Tile);
    const Geometry& conv = offer.conv;
    // Tiles of a wide dilation are mostly empty unless the image is large.
    const auto is_plain = [](const Axis<Size>& axis) {
        return axis.taps == 3 && axis.stride == 1 && (axis.dilation <= 4 || axis.output.is_constant());
    };
    if (!is_plain(conv.y) || !is_plain(conv.x) || conv.groups != 1 || conv.channels < 8) {
        return "it is for 3 x 3 windows with a stride of 1, over one group of 8 or more channels";
    }
    if (constant_of(offer.weights.data) == nullptr || !bears_winograd(*constant_of(offer.weights.data))) {
        return "its weights are not constant, or are masks or whole numbers whose sums should be exact";
    }
    const double tiles =
        estimated_tiles(conv, Tile, [](const Axis<Size>& axis) { return host::tiles_along(axis, Tile); });
    const Size filters = round_up(conv.filters, kPanelWidth);
    offer.cost = product_cost(tiles, estimate(filters * conv.channels * offer.points()), offer.block_tiles());
    offer.cost.vector_operations = tiles * estimate((filters + conv.channels) * offer.points());
    return offer;
}

}  // namespace

Methods winograd_methods() {
    return {{"conv.winograd2x2", "conv", offer_winograd<2>, true},
            {"conv.winograd4x4", "conv", offer_winograd<4>, true},
            {"conv.winograd6x6", "conv", offer_winograd<6>, true}};
}

}  // namespace ingot::cpu
