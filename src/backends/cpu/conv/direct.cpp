// Direct convolutions of floats: on the input itself, or on a padded copy of each strip.
#include "backends/common/weight_formats.h"
#include "backends/cpu/convolution.h"

namespace ingot::cpu {
namespace {

enum class Source : u8 { kInPlace, kStaged, kPlanar };

struct Direct : PoolingOffer {
    Source source;
    Storage storage;

    Direct(const Node& node, const Request& request, Source from)
        : PoolingOffer(node, true),
          source(from),
          storage(storage_for(request, gains_by_rounding() ? conv.taps() * conv.channels : 1, conv.filters)) {
        cost = cost_with(storage, direct_cost(conv),
                         estimated_tiles(conv) * static_cast<double>(conv.groups * conv.taps() * conv.channels));
        cost = source == Source::kInPlace ? cost : cost + staging_cost(conv);
    }

    /// The windows of planes are gathered from short runs, which takes more filters to repay.
    bool gains_by_rounding() const {
        return source != Source::kPlanar || (conv.filters >= kGroupWidth && conv.x.dilation == 1 && conv.x.taps >= 4);
    }

    void pack(Builder& builder) override { weights = packed_direct(builder, storage, source == Source::kPlanar); }

    bool is_matrix_product() const override { return conv.is_pointwise() && weights.format != kThin; }

    bool take_on(const Node& own, const Node& user) override {
        if (weights.format == kThin || !PoolingOffer::take_on(own, user)) {
            return false;
        }
        source = source == Source::kInPlace ? Source::kStaged : source;
        return true;
    }

    Launches launches(const Node& node) const override {
        const char* kernel =
            source == Source::kInPlace ? "conv.direct" : (source == Source::kStaged ? "conv.staged" : "conv.planar");
        CpuWriter out(kernel_name(kernel), Tuning::kTuned, "conv/direct.h");
        write_destination(out, node, node.result()->dtype(), lanes_for(weights));
        const std::string panels = weights_text(out, weights);
        if (source == Source::kInPlace) {
            const Blocks blocks =
                blocks_of_floats(conv.pixels(), conv.taps() * conv.channels, conv.filters, block_percent);
            return {out.finish(write_direct(out, conv, panels, blocks, std::nullopt, false))};
        }
        auto [strips, span] = strips_of_floats(conv, block_percent, false);
        if (before_pooling) {
            Geometry pooled = conv;
            pooled.y.output = node.result()->dim(1);
            pooled.x.output = node.result()->dim(2);
            strips = Strips::of(pooled, kMostBlockRows / 4);
        }
        return {out.finish(write_direct(out, conv, panels, strips.blocks(conv, span), strips, source == Source::kPlanar,
                                        write_pooling(out), static_cast<bool>(before_pooling)))};
    }
};

bool needs_copy(const Geometry& conv) { return conv.parts.size() > 1 || !is_unpadded(conv.y) || !is_unpadded(conv.x); }

template <Source From>
Answer offer_direct(const Node& node, const Request& request) {
    if (const char* reason = why_not_floats(node, true)) {
        return reason;
    }
    Direct offer(node, request, From);
    if (offer.conv.has_few_channels() != (From == Source::kPlanar)) {
        return From == Source::kPlanar ? "it is for up to four channels under a wide window"
                                       : "it has too few channels";
    }
    if (From == Source::kPlanar) {
        offer.conv.read_planes(node.as<Conv>()->input);
    }
    if (From == Source::kInPlace && needs_copy(offer.conv)) {
        return "its input is padded or concatenated";
    }
    return offer;
}

Answer offer_thin_convolution(const Node& node, const Request& request) {
    if (const char* reason = why_not_floats(node)) {
        return reason;
    }
    Direct offer(node, request, Source::kInPlace);
    const Geometry& conv = offer.conv;
    if (conv.groups > 1 || !are_few_columns(conv.filters, request.weights)) {
        return "it is for one group of a few filters";
    }
    const i64 touching = conv.x.dilation == 1 && conv.channels > 1 ? conv.x.taps : 1;
    offer.storage = {kThin};
    offer.cost = thin_cost(estimated_tiles(conv), conv.taps() / touching, conv.channels * touching, conv.filters);
    if (needs_copy(conv)) {
        offer.source = Source::kStaged;
        offer.cost = offer.cost + staging_cost(conv);
    }
    return offer;
}

/// A pointwise convolution whose input is scaled by channel, as in squeeze-and-excite, scales its weights instead.
struct ScaledWeights final : Direct {
    Expr scale;

    ScaledWeights(const Node& node, const Request& request) : Direct(node, request, Source::kInPlace) {
        cost = direct_cost(conv);
    }

    void pack(Builder& builder) override {
        const bool stays_narrow = storage.multiplies_in_it && storage.format == "bf16" && conv.channels % 2 == 0;
        const Panels stored = packed_direct(builder, stays_narrow ? storage : Storage{storage.format});
        if (stored.rounds_rows) {
            weights = scaled_bfloats(builder, stored,
                                     [&](const Size& step) { return substitute_indices(scale, {0, 0, 0, step}); });
            return;
        }
        // The packed weights are [1, panels, 1, channels, 16], so index 3 is the channel there too.
        const Shape shape{1, ceil_div(Size(conv.filters), kPanelWidth), 1, conv.channels, kPanelWidth};
        weights.data = builder.map(shape, [&](const Shape& at) {
            return stored_weight(builder, stored, {conv.channels, kPanelWidth}, {at[1], at[3], at[4]}) * scale;
        });
    }
};

Answer offer_scaled_weights(const Node& node, const Request& request) {
    if (const char* reason = why_not_floats(node)) {
        return reason;
    }
    ScaledWeights offer(node, request);
    Value* input = node.as<Conv>()->input;
    const Map* map = input->made_by<Map>();
    if (input->rank() != 4 || !offer.conv.is_pointwise() || offer.conv.images != 1) {
        return "it is not pointwise over one image";
    }
    for (const i64 side : {0, 1}) {
        if (map == nullptr || !map->body.is(Function::kMultiply) || input->only_user() != &node) {
            break;
        }
        const Expr element = map->body.argument(side);
        offer.scale = map->body.argument(1 - side);
        if (element.kind() == Expr::Kind::kLoad && element->source->shape() == input->shape() &&
            static_indices(element) == indices_of(input->shape()) && !uses_index(offer.scale, 0) &&
            !uses_index(offer.scale, 1) && !uses_index(offer.scale, 2)) {
            offer.conv.parts[0].view.base = element->source;
            offer.absorbed = input->producer();
            offer.rounds_differently = true;
            offer.cost.vector_operations += estimate(offer.weights.data->count() * cost_of(map->body));
            return offer;
        }
    }
    return "its input is not scaled by channel for it alone";
}

}  // namespace

Methods direct_methods() {
    return {{"conv.direct", "conv", offer_direct<Source::kInPlace>, true},
            {"conv.staged", "conv", offer_direct<Source::kStaged>, true},
            {"conv.planar", "conv", offer_direct<Source::kPlanar>, true},
            {"conv.thin", "conv", offer_thin_convolution, true},
            {"conv.scaled_weights", "conv", offer_scaled_weights, true}};
}

}  // namespace ingot::cpu
