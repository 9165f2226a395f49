// Winograd's method, with a method for each size of tile.
#include "kernels/conv/winograd.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <ranges>

#include "backends/common/weight_formats.h"
#include "backends/cpu/convolution.h"
#include "kernels/conv/matrix_windows.h"

namespace ingot::cpu {
namespace {

constexpr i64 kTaps = 9;
constexpr double kEvaluationCost = 1;  // vector operations for each point of the weights

/// The bits of magnitudes have their order, and the compiler vectorizes a maximum of integers.
float largest_magnitude(std::span<const float> numbers) {
    i32 largest = 0;
    for (const float number : numbers) {
        largest = std::max(largest, std::bit_cast<i32>(std::abs(number)));
    }
    return std::bit_cast<float>(largest);
}

/// Whole numbers, or small ones over a power of two, as in a count over a mask or a binomial blur. The direct method's
/// sums are then exact, and models compare them for equality.
bool has_exact_sums(std::span<const float> filter, float largest) {
    constexpr int kFewBits = 6;
    const double unit = std::min(1.0, std::ldexp(1.0, std::ilogb(largest) - kFewBits));
    return std::ranges::all_of(filter, [&](float weight) { return weight / unit == std::trunc(weight / unit); });
}

/// The guard listens to all channels together, so it cannot speak for a filter that hears few of them.
bool ignores_most_channels(std::span<const float> filter) {
    i64 ignored = 0;
    for (std::size_t first = 0; first < filter.size(); first += kTaps) {
        ignored += filter[first] == 0 && largest_magnitude(filter.subspan(first, kTaps)) == 0 ? kTaps : 0;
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
            (is_alive && (has_exact_sums(filter, largest) || ignores_most_channels(filter) || masks_a_tap(filter)))) {
            return false;
        }
    }
    return true;
}

Tensor channel_importance(const Tensor& weights, i64 groups) {
    std::vector<float> shares;
    for (i64 position = 0; position < weights.count();) {
        std::vector<double> sums(weights.shape()[1]);
        for (i64 filter = 0; filter < weights.shape()[0] / groups; ++filter) {
            for (double& sum : sums) {
                for (const i64 end = position + kTaps; position < end; ++position) {
                    sum += double{weights.at<float>(position)} * weights.at<float>(position);
                }
            }
        }
        const double most = std::max(std::ranges::max(sums), std::numeric_limits<double>::min());
        for (const double sum : sums) {
            shares.push_back(std::max(static_cast<float>(sum / most), std::numeric_limits<float>::min()));
        }
    }
    return Tensor::of({groups * weights.shape()[1]}, std::move(shares));
}

/// Calls `across(column, value)` for the points of each row of the taps, and then `out(column, row, value)`.
template <int Tile, class Tap, class Across, class Out>
void evaluate_filter(Tap tap, Across across, Out out) {
    std::array<std::array<double, 3>, Tile + 2> columns{};
    for (i64 y = 0; y < 3; ++y) {
        host::evaluate_taps<Tile>(double{tap(3 * y)}, double{tap((3 * y) + 1)}, double{tap((3 * y) + 2)},
                                  [&](int at, double value) {
                                      columns[at][y] = value;
                                      across(at, value);
                                  });
    }
    for (int column = 0; column < Tile + 2; ++column) {
        const auto [first, second, third] = columns[column];
        host::evaluate_taps<Tile>(first, second, third, [&](int row, double value) { out(column, row, value); });
    }
}

/// With it, the taps and their values at every point fit 16 bits, and each point keeps the bound on a column's norm.
/// `stretch` is `[pairs of channels][9][2]`.
template <int Tile>
double least_short_unit(std::span<const float> stretch) {
    std::array<std::array<double, Tile + 2>, Tile + 2> squares{};
    double largest = largest_magnitude(stretch);
    for (i64 channel = 0; channel < length(stretch) / kTaps; ++channel) {
        evaluate_filter<Tile>([&](i64 tap) { return stretch[((((channel / 2) * kTaps) + tap) * 2) + (channel % 2)]; },
                              [&](int column, double value) {
                                  largest = std::max(largest, std::abs(value) * host::winograd_damping(Tile, column));
                              },
                              [&](int column, int row, double value) {
                                  value *= host::winograd_damping(Tile, column) * host::winograd_damping(Tile, row);
                                  largest = std::max(largest, std::abs(value));
                                  squares[column][row] += value * value;
                              });
    }
    const double loudest = std::ranges::max(squares | std::views::join);
    return std::max(std::sqrt(loudest) / kShortColumnNorm, largest / kShortRowNorm);
}

template <int Tile>
struct Winograd final : PoolingOffer {
    static constexpr i64 kPoints = i64{Tile + 2} * (Tile + 2);

    Storage storage;
    Value* importance = nullptr;
    Value* evaluated = nullptr;
    bool may_take_bfloats;

    Winograd(const Node& node, const Request& request)
        : PoolingOffer(node, true), storage(storage_for(request, kTaps * conv.channels, conv.filters)) {
        // The points of bfloat16 would have too few digits, and its taps alone are no smaller than these.
        const bool is_short = is_for_processors(request.precision) && storage.format != "f32";
        storage.format = is_short ? "int16" : storage.format;
        storage.multiplies_in_it = is_short && storage_for(request, conv.channels, conv.filters).multiplies_in_it &&
                                   conv.channels % 2 == 0 && Tile <= host::kLargestShortTile;
        rounds_differently = true;
        may_take_bfloats = request.precision == Precision::kBfloat16 && !request.precedes_suppression;
    }

    /// See kernels/conv/matrix_windows.h. Fewer channels would leave most of each tile empty.
    bool yields_to_matrix_unit() const {
        return may_take_bfloats && weights.format == "int16" && conv.groups == 1 &&
               conv.y.dilation * conv.x.dilation == 1 && conv.channels >= kPanelWidth && conv.channels % 2 == 0;
    }

    i64 steps() const { return storage.multiplies_in_it ? 2 : 1; }
    i64 padded_filters() const { return round_up(conv.filters, kPanelWidth).value(); }
    i64 evaluated_count() const { return conv.groups * padded_filters() * conv.channels * kPoints; }

    /// How many tiles go through the method together. More need more cache; fewer read the weights more often.
    i64 block_tiles(bool is_stored) const {
        return std::min(
            (is_stored ? (conv.channels < 256 ? 30 : 54) : (conv.channels <= 256 ? 84 : 54)) * block_percent / 100,
            kMostBlockRows);
    }

    /// An odd number of units would leave one of two threads idle. Small blocks lose more than that by their weights.
    Size block_count(const Size& tiles) const {
        constexpr i64 kFewestToHalve = 24;
        const Size blocks = ceil_div(tiles, block_tiles(has_room));
        const bool columns_are_even = conv.groups * ceil_div(conv.filters, kGroupWidth).value() % 2 == 0;
        return columns_are_even ? blocks : select(less(tiles, kFewestToHalve), blocks, min(round_up(blocks, 2), tiles));
    }

    Cost estimated(bool is_stored) const {
        const double tiles =
            estimated_tiles(conv, Tile, [](const Axis<Size>& axis) { return host::tiles_along(axis, Tile); });
        const auto points = static_cast<double>(evaluated_count());
        Cost total = product_cost(tiles, points, block_tiles(is_stored));
        total.vector_operations =
            tiles * static_cast<double>(conv.groups * (padded_filters() + conv.channels) * kPoints);
        if (!is_stored) {
            total.vector_operations +=
                (total.floats_from_memory + total.floats_from_cache) * kEvaluationCost / static_cast<double>(steps());
            total.floats_from_memory *= double{kTaps} / kPoints;
            total.floats_from_cache *= double{kTaps} / kPoints;
        }
        return cost_with(storage, total, tiles * static_cast<double>(conv.groups * conv.channels * kPoints));
    }

    void visit(FieldVisitor& visit) override {
        PoolingOffer::visit(visit);
        visit("importance", importance);
        visit("evaluated", evaluated);
    }

    Tensor evaluate_all(const Tensor& given) const {
        const i64 width = column_group(conv.filters);
        std::vector<float> packed(evaluated_count());
        for (i64 filter = 0; filter < conv.groups * conv.filters; ++filter) {
            const i64 column = filter % conv.filters;
            const i64 lane = column % kPanelWidth;
            const i64 first = column / width * width;
            const i64 skipped =
                (((filter / conv.filters * padded_filters()) + first) * kPoints) + column - lane - first;
            for (i64 channel = 0; channel < conv.channels; ++channel) {
                float* const points = &packed[(skipped * conv.channels) + (channel * kPanelWidth) + lane];
                const i64 stride = std::min(width, padded_filters() - first) * conv.channels;
                evaluate_filter<Tile>(
                    [&](i64 tap) { return given.at<float>((((filter * conv.channels) + channel) * kTaps) + tap); },
                    [](int /*column*/, double /*value*/) {},
                    [&](int across, int down, double value) {
                        points[((across * (Tile + 2)) + down) * stride] = static_cast<float>(value);
                    });
            }
        }
        return Tensor::of({evaluated_count()}, std::move(packed));
    }

    Panels packed_shorts(Builder& builder) const {
        Value* paired = builder.reshape(weights.data, {conv.groups, conv.filters, conv.channels / 2, 2, kTaps});
        Value* floats = pack_panels(builder, builder.transpose(paired, {0, 2, 4, 3, 1}), 1).data;
        Panels shorts = store_int16(builder, *constant_of(floats), {kTaps * conv.channels, kPanelWidth},
                                    kTaps * host::kWinogradStretch, least_short_unit<Tile>);
        Graph::erase(*floats->producer());
        shorts.rounds_rows = true;
        return shorts;
    }

    void pack(Builder& builder) override {
        const Tensor given = *constant_of(weights.data);
        importance = builder.constant(channel_importance(given, conv.groups));
        evaluated = has_room ? builder.constant(evaluate_all(given)) : nullptr;
        weights = storage.multiplies_in_it ? packed_shorts(builder) : packed_direct(builder, storage, true);
    }

    Launches launches(const Node& node) const override {
        CpuWriter out(kernel_name(fmt::format("conv.winograd{0}x{0}", Tile)), Tuning::kTuned, "conv/winograd.h");
        out.link("conv/winograd.cpp");
        out.link(weights.rounds_rows ? "conv/winograd_shorts.cpp" : "conv/winograd_floats.cpp");
        const bool yields = yields_to_matrix_unit();
        write_destination(out, node, DType::kF32,
                          yields ? EpilogueLanes::kBesideMatrixUnit : EpilogueLanes::kAlongRows);
        const Size tiles = conv.images * host::tiles_along(conv.y, Tile) * host::tiles_along(conv.x, Tile);
        const Blocks blocks{block_count(tiles), column_group(conv.filters), conv.filters};
        write_convolution(out, conv, blocks, write_pooling(out));
        out.line("const WinogradWeights weights{};",
                 out.fields({{"engine", weights.rounds_rows ? "&kShortPoints" : "&kFloatPoints"},
                             {"taps", weights_text(out, weights, 0, 0)},
                             {"importance", out.input(importance)},
                             {"evaluated", has_room ? out.input(evaluated) : "nullptr"}}));
        Size words =
            host::WinogradScratch<Size>(Tile, conv.channels, steps(), min(tiles, block_tiles(has_room))).floats;
        if (yields) {
            out.include("conv/matrix_windows.h");
            out.link("conv/matrix_windows.cpp");
            out.multiplies_in(weights.rounds_rows ? "int16/bfloat16" : "float/bfloat16", kMatrixUnit);
            out.line("if (convolve_on_matrix_unit(conv, weights, destination, task, begin, end)) return;");
            words = max(words, host::WindowScratch{conv.channels, static_cast<bool>(before_pooling)}.words);
        }
        out.line("convolve_winograd(conv, weights, {}, destination, task, begin, end);", Tile);
        return {out.finish(work_of(conv, blocks, words * 4, conv.groups * conv.filters * kTaps * conv.channels))};
    }
};

template <int Tile>
Answer offer_winograd(const Node& node, const Request& request) {
    if (const char* reason = why_not_floats(node)) {
        return reason;
    }
    Winograd<Tile> offer(node, request);
    const Geometry& conv = offer.conv;
    // Tiles of a wide dilation are mostly empty unless the image is large.
    const auto is_plain = [](const Axis<Size>& axis) {
        return axis.taps == 3 && axis.stride == 1 && (axis.dilation <= 4 || axis.output.is_constant());
    };
    if (!is_plain(conv.y) || !is_plain(conv.x) || conv.channels < 8 ||
        (conv.groups > 1 && (conv.channels < kPanelWidth || conv.parts.size() > 1))) {
        return "it is for 3 x 3 windows with a stride of 1, over 8 or more channels, or groups of 16 or more";
    }
    if (constant_of(offer.weights.data) == nullptr || !bears_winograd(*constant_of(offer.weights.data))) {
        return "its weights are not constant, or are masks or whole numbers whose sums should be exact";
    }
    offer.cost = offer.estimated(false);
    if (!offer.storage.multiplies_in_it) {
        offer.room = {.bytes = offer.evaluated_count() * 4, .cost = offer.estimated(true)};
    }
    return offer;
}

}  // namespace

Methods winograd_methods() {
    return {{"conv.winograd2x2", "conv", offer_winograd<2>, true},
            {"conv.winograd4x4", "conv", offer_winograd<4>, true},
            {"conv.winograd6x6", "conv", offer_winograd<6>, true}};
}

}  // namespace ingot::cpu
