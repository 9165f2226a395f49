#include "passes/convolution_costs.h"

#include <algorithm>
#include <cmath>

#include "kernels/blocking.h"

namespace ingot {
namespace {

/// The share of all taps along an axis that lie inside the image. Where the size is not known, it guesses.
double share_inside(const ConvAxis& axis) {
    constexpr double kTypicalSize = 48;  // of a map that is given a wide dilation
    const double size = axis.input.is_constant() ? estimate(axis.input) : kTypicalSize;
    double inside = 0;
    for (i64 tap = 0; tap < axis.taps; ++tap) {
        const double shift = std::abs(static_cast<double>(tap * axis.dilation) - estimate(axis.pad));
        inside += std::max(0.0, 1 - (shift / std::max(size, 1.0)));
    }
    return inside / static_cast<double>(axis.taps);
}

/// Cycles on one core that does 32 multiply-adds in each, for a tile of that size or, with 0, for the direct method.
/// A model's weights do not stay in the cache from run to run, so the larger transformed ones must earn their traffic.
double estimated_cycles(const TiledConv& conv, i64 tile) {
    constexpr double kMultiplyAdds = 32;
    constexpr double kTransformedFloats = 4;  // each cycle
    constexpr double kFloatsFromMemory = 1.6;
    constexpr double kFloatsFromLastCache = 4;
    const auto channels = static_cast<double>(conv.channels);
    const double filters = estimate(round_up(conv.filters, blocking::kPanelWidth));
    const double points = tile == 0 ? 9 : static_cast<double>((tile + 2) * (tile + 2));
    // A size that is not known is more likely to be large than small, and wastes half a tile on average.
    const auto count = [&](const ConvAxis& axis) {
        const i64 step = std::max<i64>(tile, 1);
        const double share = conv.method == ConvMethod::kClipped && tile == 0 ? share_inside(axis) : 1;
        return share * (axis.output.is_constant() ? estimate(axis.tiles(step))
                                                  : (2 * estimate(axis.output) / static_cast<double>(step)) + 0.5);
    };
    const double images = conv.images.is_constant() || conv.y.output.is_constant()
                              ? std::min(estimate(conv.images), conv.images.is_constant() ? 1e9 : 4.0)
                              : 1;
    const double tiles = images * count(conv.y) * count(conv.x);
    const double weights = points * channels * filters;
    const double passes =
        std::ceil(tiles / static_cast<double>(tile == 0 ? blocking::kMostBlockRows : winograd_block_tiles(conv)));
    const double arithmetic = tiles * weights / kMultiplyAdds;
    const double traffic = (weights / kFloatsFromMemory) + ((passes - 1) * weights / kFloatsFromLastCache);
    const double transforms = tile == 0 ? 0 : tiles * points * (channels + filters) / kTransformedFloats;
    return std::max(arithmetic, traffic) + (0.25 * std::min(arithmetic, traffic)) + transforms;
}

}  // namespace

bool is_worth_clipping(const TiledConv& conv) {
    constexpr i64 kFewestChannels = 32;  // each tap loads and stores the sums
    const auto is_padded_widely = [](const ConvAxis& axis) { return axis.dilation > 1 && axis.pad != 0; };
    return is_padded_widely(conv.y) && is_padded_widely(conv.x) && conv.groups == 1 && conv.parts.size() == 1 &&
           conv.channels >= kFewestChannels && share_inside(conv.y) * share_inside(conv.x) < 0.85;
}

i64 best_winograd_tile(const TiledConv& conv, const LayerChoice& choice) {
    // Tiles of a wide dilation are mostly empty unless the image is large.
    constexpr i64 kWidestUnseen = 4;
    const auto is_plain = [](const ConvAxis& axis) {
        return axis.taps == 3 && axis.stride == 1 && (axis.dilation <= kWidestUnseen || axis.output.is_constant());
    };
    if (!is_plain(conv.y) || !is_plain(conv.x) || conv.groups != 1 || conv.channels < 8) {
        return 0;
    }
    return choice.winograd_tile.value_or(
        std::ranges::min({0, 2, 4, 6}, {}, [&](i64 tile) { return estimated_cycles(conv, tile); }));
}

}  // namespace ingot
