#include <algorithm>

#include "ir/tiled_operations.h"
#include "kernels/blocking.h"
#include "passes/convolution_costs.h"
#include "passes/packing.h"
#include "passes/tiling.h"
#include "passes/weight_checks.h"

namespace ingot {
namespace {

constexpr i64 kMostPlanarChannels = 4;

bool can_be_tiled(const Conv& conv, const Value& result) {
    const std::optional<std::vector<i64>> weights = constants_of(conv.weights->shape());
    return !conv.transposed && conv.input->dtype() == DType::kF32 && result.dtype() == DType::kF32 &&
           result.rank() <= 4 && weights && conv.weights->count() != 0 && bears_padding(conv.weights) &&
           estimate(result.count()) * estimate(conv.weights->count()) / static_cast<double>(weights->front()) >=
               worth_tiling(conv.weights);
}

ConvAxis axis_of(const Conv& conv, const Value& result, i64 axis) {
    if (axis < 0) {
        return {};
    }
    return {.input = conv.input->dim(axis + 1),
            .output = result.dim(axis + 1),
            .taps = conv.weights->dim(axis + 2).value(),
            .stride = conv.window.strides[axis],
            .dilation = conv.window.dilations[axis],
            .pad = conv.window.pads[axis]};
}

TiledConv::Part part_of(Value* value, i64 channels, bool any_strides) {
    View view = view_of(value);
    if (!any_strides && view.strides.back() != 1 && channels != 1) {
        view = compact_view(value);
    }
    if (value->rank() == 3) {
        view.strides.insert(view.strides.begin() + 1, 0);
    }
    return {.view = view, .channels = channels};
}

/// The input, or what it was concatenated from if no one else needs the concatenation.
std::vector<TiledConv::Part> parts_of(Value* input, i64 channels) {
    constexpr std::size_t kMostParts = 16;
    const auto* concat = input->made_by<Concat>();
    if (concat == nullptr || concat->axis != input->rank() - 1 || input->only_user() == nullptr ||
        concat->parts.size() > kMostParts ||
        !std::ranges::all_of(concat->parts, [](const Value* part) { return part->dim(-1).is_constant(); })) {
        return {part_of(input, channels, false)};
    }
    std::vector<TiledConv::Part> parts;
    for (Value* part : concat->parts) {
        parts.push_back(part_of(part, part->dim(-1).value(), false));
    }
    return parts;
}

/// `[groups, taps and channels in the method's order, filters]`, packed.
Value* pack_direct(Builder& builder, const TiledConv& conv, Value* weights) {
    const i64 taps = conv.y.taps * conv.x.taps;
    const i64 channels = conv.method == ConvMethod::kDepthwise ? 1 : conv.channels;
    const Shape shape = conv.method == ConvMethod::kPlanar ? Shape{conv.groups, channels, taps, conv.filters}
                                                           : Shape{conv.groups, taps, channels, conv.filters};
    Value* grouped = builder.reshape(weights, {conv.groups, conv.filters, channels, taps});
    const bool planar = conv.method == ConvMethod::kPlanar;
    return pack_panels(builder,
                       builder.map(shape,
                                   [&](const Shape& at) {
                                       return load(grouped,
                                                   Shape{at[0], at[3], at[planar ? 1 : 2], at[planar ? 2 : 1]});
                                   }),
                       1);
}

TiledConv tiled(Builder& builder, const Conv& conv, const Value& result, bool exact, const TilingOptions& options) {
    TiledConv tiled;
    tiled.images = result.dim(0);
    tiled.y = axis_of(conv, result, result.rank() - 4);
    tiled.x = axis_of(conv, result, result.rank() - 3);
    tiled.groups = conv.groups;
    tiled.channels = conv.weights->dim(1).value();
    tiled.filters = conv.weights->dim(0).value() / conv.groups;
    tiled.finish = conv.finish;
    const i64 channels = tiled.channels * conv.groups;
    tiled.parts = options.for_gpu ? std::vector{part_of(conv.input, channels, false)} : parts_of(conv.input, channels);

    const LayerChoice choice =
        options.choose(builder.name(), fmt::format("conv {} weights {} strides {} dilations {}",
                                                   tuning_text(conv.input->shape()), tuning_text(conv.weights->shape()),
                                                   join(conv.window.strides, "x"), join(conv.window.dilations, "x")));
    const Tensor* constant = constant_of(conv.weights);
    // The kernel that clips cannot widen narrow weights.
    if (!options.for_gpu && options.weights == blocking::WeightFormat::kFloat32 && is_worth_clipping(tiled)) {
        tiled.method = ConvMethod::kClipped;
    }
    tiled.tile = exact || options.for_gpu || constant == nullptr ? 0 : best_winograd_tile(tiled, choice);
    tiled.tile = tiled.tile != 0 && bears_winograd(*constant) ? tiled.tile : 0;
    tiled.block_percent = choice.block_percent;
    if (tiled.tile != 0) {
        tiled.method = ConvMethod::kWinograd;
        tiled.importance = builder.constant(channel_importance(*constant));
        tiled.direct_weights = pack_direct(builder, tiled, conv.weights);
        tiled.weights.data = pack_winograd(builder, *constant, tiled.tile);
        return tiled;
    }
    if (!options.for_gpu && constant != nullptr && conv.groups > 1 && tiled.channels == tiled.filters &&
        (tiled.channels == blocking::kRing || tiled.channels == 2 * blocking::kRing)) {
        tiled.method = ConvMethod::kDepthwise;
        tiled.group_width = tiled.channels;
        tiled.channels = tiled.filters = std::exchange(tiled.groups, 1) * tiled.group_width;
        tiled.weights.data = pack_narrow_groups(builder, *constant);
        return tiled;
    }
    if (conv.groups > 1 && tiled.channels == 1 && tiled.filters == 1) {
        tiled.method = ConvMethod::kDepthwise;
        tiled.channels = tiled.filters = std::exchange(tiled.groups, 1);
    } else if (conv.groups == 1 && tiled.channels <= kMostPlanarChannels && tiled.x.taps > 1) {
        tiled.method = ConvMethod::kPlanar;
        tiled.parts = {part_of(conv.input, tiled.channels, true)};
    } else if (tiled.parts.size() == 1 && tiled.y.is_unpadded() && tiled.x.is_unpadded()) {
        tiled.method = ConvMethod::kInPlace;
    }
    tiled.weights.data = pack_direct(builder, tiled, conv.weights);
    return tiled;
}

/// A few filters for each channel are a depthwise convolution of an input that repeats each channel.
Conv with_repeated_channels(Builder& builder, Conv conv) {
    constexpr i64 kMostRepeats = 4;
    const i64 filters = conv.weights->dim(0).value();
    if (conv.weights->dim(1) != 1 || conv.groups == 1 || filters == conv.groups ||
        filters > conv.groups * kMostRepeats) {
        return conv;
    }
    Shape shape = conv.input->shape();
    shape.back() = filters;
    conv.input = builder.map(shape, [&](Shape at) {
        at.back() = floor_div(at.back(), filters / conv.groups);
        return load(conv.input, at);
    });
    conv.groups = filters;
    return conv;
}

bool is_pointwise(const TiledConv& conv, const Value& result) {
    const auto copies = [](const ConvAxis& axis) {
        return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
    };
    const Shape& strides = conv.parts[0].view.strides;
    return conv.method == ConvMethod::kInPlace && conv.groups == 1 && result.rank() == 4 && copies(conv.y) &&
           copies(conv.x) && strides[1] == strides[2] * conv.x.input &&
           (conv.images == 1 || strides[0] == strides[1] * conv.y.input);
}

}  // namespace

void tile_convolutions(Graph& graph, bool exact, const TilingOptions& options) {
    for (Node* node : graph.nodes()) {
        const auto* conv = node->is_erased() ? nullptr : node->as<Conv>();
        if (conv != nullptr && can_be_tiled(*conv, *node->result())) {
            Builder builder(graph, *node);
            const Conv plain = with_repeated_channels(builder, *conv);
            Graph::set_operation(*node,
                                 std::make_unique<TiledConv>(tiled(builder, plain, *node->result(), exact, options)));
        }
    }
}

void scale_weights_instead(Graph& graph) {
    for (Node* node : graph.nodes()) {
        const auto* conv = node->is_erased() ? nullptr : node->as<TiledConv>();
        if (conv == nullptr || !is_pointwise(*conv, *node->result()) || conv->images != 1 ||
            estimate(conv->pixels()) < static_cast<double>(conv->filters)) {
            continue;
        }
        const View& view = conv->parts[0].view;
        const auto* map = view.base->made_by<Map>();
        if (map == nullptr || !map->body.is(Function::kMultiply) || view.base->only_user() != node ||
            view.offset != 0 || view.base->rank() != 4 || view.base->dim(3) != conv->channels) {
            continue;
        }
        for (const i64 side : {0, 1}) {
            const Expr input = map->body.argument(side);
            const Expr scale = map->body.argument(1 - side);
            if (input.kind() != Expr::Kind::kLoad || input->source->shape() != view.base->shape() ||
                static_indices(input) != indices_of(view.base->shape()) || uses_index(scale, 0) ||
                uses_index(scale, 1) || uses_index(scale, 2)) {
                continue;
            }
            // The packed weights are [1, panels, 1, channels, 16], so index 3 is the channel there too.
            Value* weights = conv->weights.data;
            auto scaled = std::make_unique<TiledConv>(*conv);
            scaled->parts[0].view.base = input->source;
            scaled->weights.data =
                Builder(graph, *node).map(weights->shape(), [&](const Shape& at) { return load(weights, at) * scale; });
            Graph::set_operation(*node, std::move(scaled));
            break;
        }
    }
}

void fuse_expansions(Graph& graph) {
    for (Node* node : graph.nodes()) {
        const auto* depthwise = node->is_erased() ? nullptr : node->as<TiledConv>();
        if (depthwise == nullptr || depthwise->method != ConvMethod::kDepthwise || depthwise->group_width != 1 ||
            depthwise->parts.size() != 1) {
            continue;
        }
        // The expansion writes whole rows, so a convolution that crops them, as a transposed one may, stays apart.
        if (!provably_at_most(0, depthwise->x.pad)) {
            continue;
        }
        const View& view = depthwise->parts[0].view;
        const auto* pointwise = view.base->made_by<TiledConv>();
        const auto reads_input = [&](const Expr& element) { return element->source == view.base; };
        if (pointwise == nullptr || !is_pointwise(*pointwise, *view.base) || view.base->only_user() != node ||
            view.offset != 0 || view.strides != compact_view(view.base).strides ||
            view.base->shape() !=
                Shape{depthwise->images, depthwise->y.input, depthwise->x.input, depthwise->filters} ||
            std::ranges::any_of(loads_in(depthwise->finish), reads_input)) {
            continue;
        }
        auto fused = std::make_unique<TiledConv>(*depthwise);
        fused->parts = pointwise->parts;
        fused->channels = pointwise->channels;
        fused->expansion_weights = pointwise->weights.data;
        fused->expansion_finish = pointwise->finish;
        Graph::set_operation(*node, std::move(fused));
    }
}

}  // namespace ingot
