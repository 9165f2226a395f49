// `--weights`: packed weights in fewer bits, which an engine widens again just before it uses them.
#include <algorithm>
#include <array>
#include <cmath>

#include "backends/common/panels.h"

namespace ingot {
namespace {

/// Drops the lowest `count` bits, rounding to the nearest and ties to even.
u32 shortened(u32 bits, u32 count) { return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1U)) >> count; }

u16 to_half(float value) {
    const float magnitude = std::abs(value);
    const u32 bits = magnitude < 0x1p-14F ? static_cast<u32>(std::nearbyint(magnitude * 0x1p24F))
                                          : shortened(std::bit_cast<u32>(magnitude * 0x1p-112F), 13);
    return static_cast<u16>(bits | (std::signbit(value) ? 0x8000U : 0));
}

u16 to_bfloat(float value) { return static_cast<u16>(shortened(std::bit_cast<u32>(value), 16)); }

/// One scale for each column, which maps its largest weight to 127.
void store_bytes(Builder& builder, const Tensor& packed, i64 depth, Panels& weights) {
    const auto column_of = [&](i64 position) {
        return (position / (depth * kPanelWidth) * kPanelWidth) + (position % kPanelWidth);
    };
    std::vector<float> scales(packed.count() / depth, std::numeric_limits<float>::min());
    for (i64 position = 0; position < packed.count(); ++position) {
        float& scale = scales[column_of(position)];
        scale = std::max(scale, std::abs(packed.at<float>(position)) / 127);
    }
    std::vector<i8> steps(packed.count());
    for (i64 position = 0; position < packed.count(); ++position) {
        steps[position] = static_cast<i8>(std::nearbyint(packed.at<float>(position) / scales[column_of(position)]));
    }
    weights.data = builder.constant(Tensor::of(packed.shape(), std::move(steps)));
    weights.scales = builder.constant(Tensor::of({packed.count() / depth}, std::move(scales)));
}

template <u16 (*Shorten)(float)>
void store_halves(Builder& builder, const Tensor& packed, i64 /*depth*/, Panels& weights) {
    std::vector<u16> halves(packed.count());
    for (i64 position = 0; position < length(halves); ++position) {
        halves[position] = Shorten(packed.at<float>(position));
    }
    weights.data = builder.constant(Tensor::of(packed.shape(), std::move(halves)));
}

constexpr auto kWeightFormats = std::to_array<WeightFormat>({
    {"f32", "matmul/floats.cpp", 0, nullptr},
    {"f16", "matmul/narrow.cpp", 65504, store_halves<to_half>},
    {"bf16", "matmul/narrow.cpp", 0x1.FEp127F, store_halves<to_bfloat>},
    {"int8", "matmul/narrow.cpp", 0x1.FEp127F, store_bytes},
});

}  // namespace

const WeightFormat& weight_format(const std::string& name) {
    const auto* const found = std::ranges::find(kWeightFormats, name, &WeightFormat::name);
    if (found == kWeightFormats.end()) {
        fail<UsageError>(
            "unknown --weights {}; give one of {}", in_quotes(name),
            join(std::span(kWeightFormats).subspan(1), ", ", [](const WeightFormat& one) { return one.name; }));
    }
    return *found;
}

}  // namespace ingot
