// Depthwise convolutions of floats, alone or with the pointwise one before or after them, and groups of two, four or
// eight channels.
#include "kernels/conv/depthwise.h"

#include <algorithm>

#include "backends/cpu/convolution.h"

namespace ingot::cpu {
namespace {

using host::kRing;

constexpr i64 kBandFloats = 32'768;

/// `weights` is `[filters, 2, 4 or 8, taps...]`.
Panels pack_narrow_groups(Builder& builder, const Tensor& weights, const std::string& format) {
    const i64 filters = weights.shape()[0];
    const i64 width = weights.shape()[1];
    const i64 taps = weights.count() / filters / width;
    const i64 ring = std::min(width, kRing);
    std::vector<float> turned;
    for (i64 turns_left = width - 1; turns_left >= 0; --turns_left) {
        for (i64 tap = 0; tap < taps; ++tap) {
            for (i64 lane = 0; lane < filters; ++lane) {
                // Where the lane's sum will have come to after the remaining turns.
                const i64 filter = (lane - (lane % ring) + ((lane + turns_left) % ring)) ^ (turns_left & kRing);
                turned.push_back(weights.at<float>((((filter * width) + (lane % width)) * taps) + tap));
            }
        }
    }
    return pack_panels(builder, builder.constant(Tensor::of({width * taps, filters}, std::move(turned))), 0, {format});
}

/// It counts as one group. With an expansion, its parts and channels are those of the pointwise convolution.
struct Depthwise final : ConvOffer {
    struct Expansion final : ConvOffer {
        Storage storage;

        using ConvOffer::ConvOffer;
        Launches launches(const Node& /*node*/) const override { return {}; }
    };

    struct Projection {
        Panels weights;
        Expr before;  // the depthwise layer's epilogue
    };

    i64 group_width = 1;
    std::optional<Expansion> expansion;
    std::optional<Projection> projection;
    std::string format;

    Depthwise(const Node& node, const Request& request)
        : ConvOffer(node, true), format(storage_for(request, 1, 1).format) {}

    Cost arithmetic() const {
        const double weights_each_pixel = estimate(round_up(conv.filters, kPanelWidth) * conv.taps() * group_width);
        return product_cost(estimated_tiles(conv), weights_each_pixel);
    }

    void visit(FieldVisitor& visit) override {
        ConvOffer::visit(visit);
        if (expansion) {
            expansion->weights.visit(visit);
            visit("expansion_epilogue", expansion->finish);
        }
        if (projection) {
            projection->weights.visit(visit);
            visit("before_projection", projection->before);
        }
    }

    // Short bands would make an expansion repeat much of its work, and many weights would not stay in the cache.
    bool take_on(const Node& own, const Node& user) override {
        constexpr double kMostWeights = 32'768;
        const auto* next = dynamic_cast<const ConvOffer*>(&user.operation());
        if (next == nullptr || !next->is_matrix_product() || expansion || !leaves_the_cache(own) ||
            own.result()->rank() != 4 || estimate(next->weights.data->count()) > kMostWeights ||
            estimate(conv.x.output * conv.filters * 2) > kBandFloats) {
            return false;
        }
        const View& read = next->conv.parts[0].view;
        const auto reads_between = [&](const Expr& element) { return element->source == own.result(); };
        if (read.base != own.result() || read.offset != 0 || read.strides != compact_view(own.result()).strides ||
            user.result()->shape() != with_entry(own.result()->shape(), 3, next->conv.filters) ||
            next->conv.channels != conv.filters || std::ranges::any_of(loads_in(next->finish), reads_between)) {
            return false;
        }
        projection = {.weights = next->weights, .before = std::exchange(finish, next->finish)};
        return true;
    }

    void pack(Builder& builder) override {
        const std::string own_format = conv.taps() * group_width <= host::kMostNarrowTaps ? format : "f32";
        if (group_width > 1) {
            // A lane meets several filters, which must not share one scale.
            weights = pack_narrow_groups(builder, *constant_of(weights.data),
                                         own_format.starts_with("int") ? "bf16" : own_format);
            return;
        }
        pack_depthwise(builder, own_format);
        if (expansion) {
            expansion->weights = expansion->packed_direct(builder, expansion->storage);
            conv.parts = expansion->conv.parts;
            conv.channels = expansion->conv.channels;
        }
    }

    Launches launches(const Node& node) const override {
        const bool expands = expansion.has_value();
        const bool has_whole_rows = expands || projection;
        const i64 group = column_group(conv.filters);
        // A long signal is cut so that its copy stays in the cache, into pieces that are well longer than their
        // overlap.
        const Size longest = has_whole_rows ? conv.x.output : max(256, conv.x.reach(1) * 2);
        const Size width =
            host::depthwise_copy_width(conv.x, min(conv.x.output, longest) + host::kDepthwiseRun, expands);
        // The rows that two bands share are expanded twice, so an expansion wants tall bands.
        const i64 copy_floats = (expands ? 2 : 1) * kBandFloats * block_percent / 100;
        const Size height = clamp(
            floor_div(copy_floats, width * max(group * conv.y.stride * conv.z.taps, projection ? conv.filters : 0)),
            projection ? 2 : 2 * conv.y.taps, max(conv.y.output, 1));
        const Size bands_alone = ceil_div(conv.y.output, height);
        // Cores that split the channels would have to exchange the whole result, since the next layer splits the rows.
        const bool split_rows =
            estimate(conv.y.output * conv.x.output) > (expands ? 1.5 * static_cast<double>(conv.channels) : 64);
        // A few images are work enough for each core.
        const Size even_bands = select(less(conv.images, 4), min(round_up(bands_alone, 2), conv.y.output), bands_alone);
        const Strips strips{.bands = split_rows ? even_bands : bands_alone,
                            .pieces = has_whole_rows ? 1 : ceil_div(conv.x.output, longest)};
        const Blocks blocks = strips.blocks(conv, projection ? conv.filters : group);

        const char* kernel =
            expands ? "conv.expand_depthwise" : (group_width > 1 ? "conv.narrow_groups" : "conv.depthwise");
        CpuWriter out(with_format(kernel, weights) + (projection ? ".projected" : ""), Tuning::kTuned,
                      "conv/depthwise.h");
        out.link("conv/depthwise.cpp");
        write_destination(out, node);
        write_convolution(out, conv, blocks);
        const Size copy = conv.y.reach(height) * width * group * conv.z.taps;
        Work work = work_of(conv, blocks, copy * 4, conv.filters * conv.taps() * group_width);
        if (projection) {
            const Size& filters = node.result()->dim(-1);
            const std::string before = write_epilogue(out, "unprojected", projection->before,
                                                      with_entry(node.result()->shape(), 3, conv.filters), DType::kF32);
            out.line("const Projection projection{};", out.fields({{"before", before},
                                                                   {"weights", weights_text(out, projection->weights)},
                                                                   {"filters", filters},
                                                                   {"group", column_group(filters)},
                                                                   {"offset", copy}}));
            work.scratch_bytes += height * conv.x.output * conv.filters * 4;
            work.operations += node.result()->count() * conv.filters * 2;
        }
        if (expands) {
            const Shape shape{conv.images, conv.y.input, conv.x.input, conv.filters};
            const std::string epilogue = write_epilogue(out, "expanded", expansion->finish, shape, DType::kF32);
            const bool has_groups = conv.filters > group;
            const Size band_blocks = ceil_div(min(conv.y.reach(height), conv.y.input) * conv.x.input, kMostBlockRows);
            const Panels& panels = expansion->weights;
            out.line(
                "const Expansion expansion{};",
                out.fields({{"weights", weights_text(out, panels, 0, kMostBlockRows, has_groups ? band_blocks : 1)},
                            {"epilogue", epilogue},
                            {"prepared_step", has_groups ? prepared_bytes(panels) : 0}}));
            work.operations += product(shape) * conv.channels * 2;
        }
        out.line("convolve_depthwise(conv, {}, destination, task, begin, end);",
                 out.fields({{"weights", weights_text(out, weights)},
                             {"z", axis_text(out, conv.z)},
                             {"group_width", group_width},
                             {"strips", strips.text(out)},
                             {"bands_alone", bands_alone},
                             {"expansion", expands ? "&expansion" : "nullptr"},
                             {"projection", projection ? "&projection" : "nullptr"}}));
        return {out.finish(work)};
    }
};

Answer offer_depthwise(const Node& node, const Request& request) {
    if (const char* reason = why_not_floats(node, false, 3)) {
        return reason;
    }
    Depthwise offer(node, request);
    if (!offer.make_depthwise()) {
        return "it is for groups of one channel, with up to four filters each";
    }
    offer.cost = offer.arithmetic() + staging_cost(offer.conv);
    return offer;
}

Answer offer_narrow_groups(const Node& node, const Request& request) {
    if (const char* reason = why_not_floats(node, false, 3)) {
        return reason;
    }
    Depthwise offer(node, request);
    Geometry& conv = offer.conv;
    if (conv.groups == 1 || conv.channels != conv.filters || (2 * kRing) % conv.channels != 0 || conv.channels == 1 ||
        constant_of(offer.weights.data) == nullptr) {
        return "it is for groups of two, four or eight channels and as many filters, with constant weights";
    }
    offer.group_width = conv.channels;
    conv.channels = conv.filters *= std::exchange(conv.groups, 1);
    offer.cost = offer.arithmetic() + staging_cost(conv);
    return offer;
}

Answer offer_expansion(const Node& node, const Request& request) {
    if (const char* reason = why_not_floats(node)) {
        return reason;
    }
    Depthwise offer(node, request);
    Value* input = node.as<Conv>()->input;
    // The expansion writes whole rows, so a convolution that crops them, as a transposed one may, stays apart.
    if (!offer.make_depthwise() || offer.repeats > 1 || input->rank() != 4 || !provably_at_most(0, offer.conv.x.pad)) {
        return "it is not depthwise over whole rows of an image";
    }
    const auto reads_input = [&](const Expr& element) { return element->source == input; };
    if (input->made_by<Conv>() == nullptr || why_not_floats(*input->producer()) != nullptr ||
        input->only_user() != &node || std::ranges::any_of(loads_in(offer.finish), reads_input) ||
        !offer.expansion.emplace(*input->producer(), true).conv.is_pointwise()) {
        return "no pointwise convolution feeds it alone";
    }
    offer.absorbed = input->producer();
    const Geometry& first = offer.expansion->conv;
    const Storage& storage = offer.expansion->storage = storage_for(request, first.channels, first.filters);
    offer.cost = offer.arithmetic() +
                 cost_with(storage, direct_cost(first), estimated_tiles(first) * static_cast<double>(first.channels));
    return offer;
}

}  // namespace

Methods depthwise_methods() {
    return {{"conv.depthwise", "conv", offer_depthwise, true},
            {"conv.narrow_groups", "conv", offer_narrow_groups, true},
            {"conv.expand_depthwise", "conv", offer_expansion, true}};
}

}  // namespace ingot::cpu
