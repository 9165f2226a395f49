// `--weights`: packed weights in fewer bits, which the kernel widens again just before it uses them.
#include <algorithm>
#include <cmath>

#include "ir/builder.h"
#include "ir/tiled_operations.h"
#include "passes/tiling.h"

namespace ingot {
namespace {

using blocking::kPanelWidth;
using blocking::WeightFormat;

// Beyond these a weight would round to infinity, and its layer stays in float32.
constexpr float kLargestHalf = 65504;
constexpr float kLargestBfloat = 0x1.FEp127F;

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
void quantize(Builder& builder, const Tensor& packed, i64 depth, PackedWeights& weights) {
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

template <class Op>
void narrow(Graph& graph, Node& node, const Size& depth, WeightFormat format) {
    const Tensor* packed = constant_of(node.as<Op>()->weights.data);
    if (packed == nullptr || packed->count() == 0) {
        return;
    }
    for (i64 position = 0; position < packed->count(); ++position) {
        if (!(std::abs(packed->at<float>(position)) <=
              (format == WeightFormat::kFloat16 ? kLargestHalf : kLargestBfloat))) {
            return;
        }
    }
    Builder builder(graph, node);
    auto narrowed = std::make_unique<Op>(*node.as<Op>());
    narrowed->weights.format = format;
    if (format == WeightFormat::kInt8) {
        quantize(builder, *packed, depth.value(), narrowed->weights);
    } else {
        std::vector<u16> halves(packed->count());
        for (i64 position = 0; position < packed->count(); ++position) {
            halves[position] = (format == WeightFormat::kFloat16 ? to_half : to_bfloat)(packed->at<float>(position));
        }
        narrowed->weights.data = builder.constant(Tensor::of(packed->shape(), std::move(halves)));
    }
    Graph::set_operation(node, std::move(narrowed));
}

}  // namespace

void narrow_weights(Graph& graph, WeightFormat format) {
    for (Node* node : graph.nodes()) {
        if (const auto* product = node->as<TiledProduct>(); product != nullptr && product->depth.is_constant()) {
            narrow<TiledProduct>(graph, *node, product->depth, format);
        }
        // Winograd's method would magnify the rounding, and depthwise weights are few.
        if (const auto* conv = node->as<TiledConv>();
            conv != nullptr && conv->method != ConvMethod::kWinograd && conv->method != ConvMethod::kDepthwise) {
            narrow<TiledConv>(graph, *node, conv->channels * conv->y.taps * conv->x.taps, format);
        }
    }
}

}  // namespace ingot
