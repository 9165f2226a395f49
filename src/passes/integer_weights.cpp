#include "passes/integer_weights.h"

#include <algorithm>

#include "ir/builder.h"
#include "kernels/integer_layout.h"

namespace ingot {
namespace {

i64 rounded_up(i64 count, i64 multiple) { return round_up(count, multiple).value(); }

template <class T>
Value* flat_constant(Builder& builder, std::vector<T> values) {
    const i64 count = length(values);
    return builder.constant(Tensor::of({count}, std::move(values)));
}

/// The block that wastes least: on padding, and on loading each pixel once more for every further block.
i64 choose_block_filters(i64 group_filters) {
    const auto cost = [&](i64 block) { return rounded_up(group_filters, block) / block * (block + 6); };
    i64 best = kPanelFilters;
    for (i64 block = best; block <= kMostBlockPanels * kPanelFilters; block += kPanelFilters) {
        best = cost(block) <= cost(best) ? block : best;
    }
    return best;
}

/// Whether the products of each two neighbouring weights with any two bytes add up within 16 bits.
bool pairs_fit(const std::vector<i8>& packed) {
    constexpr int kLargestPair = 32767 / 255;
    bool fit = true;
    for (std::size_t position = 0; position < packed.size(); position += 2) {
        // Weights of opposite signs cancel, and one alone always fits.
        fit = fit && std::abs(packed[position] + packed[position + 1]) <= kLargestPair;
    }
    return fit;
}

void pack_depthwise(Builder& builder, const IntegerWeights& weights, IntegerConv& conv) {
    const i64 padded = rounded_up(weights.filters, kPanelFilters);
    std::vector<i32> packed(weights.taps * padded);
    std::vector<i32> totals(padded);
    for (i64 filter = 0; filter < weights.filters; ++filter) {
        for (i64 tap = 0; tap < weights.taps; ++tap) {
            totals[filter] += packed[(tap * padded) + filter] = weights.values[(filter * weights.taps) + tap];
        }
    }
    conv.weights = flat_constant(builder, std::move(packed));
    conv.totals = flat_constant(builder, std::move(totals));
}

/// Lays out the runs in `conv`, and returns where in a panel each of the first filter's weights goes.
std::vector<i64> lay_out_runs(const IntegerWeights& weights, IntegerConv& conv) {
    const i64 row_taps = conv.taps.size() == 2 ? conv.taps[1] : 1;
    const bool whole_rows = row_taps == 1 || (conv.groups == 1 && conv.window.dilations[1] == 1);
    const i64 run_taps = whole_rows ? row_taps : 1;
    conv.runs_in_row = row_taps / run_taps;
    conv.run_bytes = rounded_up(run_taps * weights.channels, kQuadBytes);
    std::vector<i64> places;
    for (i64 channel = 0; channel < weights.channels; ++channel) {
        for (i64 tap = 0; tap < weights.taps; ++tap) {
            const i64 byte = (tap / run_taps * conv.run_bytes) + (tap % run_taps * weights.channels) + channel;
            places.push_back((byte / kQuadBytes * kQuadBytes * kPanelFilters) + (byte % kQuadBytes));
        }
    }
    return places;
}

void pack_panels(Builder& builder, const IntegerWeights& weights, IntegerConv& conv) {
    const std::vector<i64> places = lay_out_runs(weights, conv);
    const i64 filter_bytes = (conv.taps.empty() ? 1 : conv.taps[0]) * conv.runs_in_row * conv.run_bytes;
    const i64 group_filters = weights.filters / conv.groups;
    conv.block_filters = choose_block_filters(group_filters);
    const i64 padded_group = rounded_up(group_filters, conv.block_filters);

    std::vector<i8> packed(conv.groups * padded_group * filter_bytes);
    std::vector<i32> totals(conv.groups * padded_group);
    const i16* weight = weights.values.data();
    for (i64 filter = 0; filter < weights.filters; ++filter) {
        const i64 slot = (filter / group_filters * padded_group) + (filter % group_filters);
        const i64 lane = slot % kPanelFilters;
        i8* const first = packed.data() + ((slot - lane) * filter_bytes) + (lane * kQuadBytes);
        for (const i64 place : places) {
            first[place] = static_cast<i8>(*weight);
            totals[slot] += *weight++;
        }
    }
    conv.pairs_fit = pairs_fit(packed);
    conv.weights = flat_constant(builder, std::move(packed));
    conv.totals = flat_constant(builder, std::move(totals));
}

}  // namespace

void pack_integer_weights(Builder& builder, const IntegerWeights& weights, IntegerConv& conv) {
    (conv.depthwise ? pack_depthwise : pack_panels)(builder, weights, conv);
}

}  // namespace ingot
