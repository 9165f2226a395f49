// Depthwise convolutions of floats, alone or with the light ones before and after them, and groups of two, four or
// eight channels.
#include "kernels/conv/depthwise.h"

#include <algorithm>

#include "backends/cpu/convolution.h"

namespace ingot::cpu {
namespace {

using host::kRing;

constexpr i64 kBandFloats = 32'768;
constexpr i64 kMostProjectedBands = 16;  // threads cannot share the channels of such a band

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

/// It counts as one group. With an expansion, its parts and channels are those of that convolution.
struct Depthwise final : ConvOffer {
    struct Expansion final : ConvOffer {
        Storage storage;

        using ConvOffer::ConvOffer;
        bool is_stem() const { return conv.has_few_channels(); }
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

    /// The rows that two bands share are expanded twice, so an expansion wants tall bands. With a projection it is the
    /// band's result that is counted, which has more channels than the copy.
    i64 band_floats(bool projects) const { return kBandFloats * (expansion ? (projects ? 4 : 2) : 1); }

    Cost arithmetic() const {
        const double weights_each_pixel = estimate(round_up(conv.filters, kPanelWidth) * conv.taps() * group_width);
        return product_cost(estimated_tiles(conv), weights_each_pixel);
    }

    void visit(FieldVisitor& visit) override {
        ConvOffer::visit(visit);
        if (expansion) {
            expansion->visit(visit);
        }
        if (projection) {
            projection->weights.visit(visit);
            visit("before_projection", projection->before);
        }
    }

    // Short bands would make an expansion repeat much of its work, and many weights would not stay in the cache.
    bool take_on(const Node& own, const Node& user) override {
        constexpr double kMostWeights = 32'768;
        constexpr i64 kBandRowsForOverlap = 5;
        const i64 fewest_rows =
            expansion ? kBandRowsForOverlap * std::max<i64>(conv.y.reach(1).value() - conv.y.stride, 1) : 2;
        const auto* next = dynamic_cast<const ConvOffer*>(&user.operation());
        if (next == nullptr || !next->is_matrix_product() || !leaves_the_cache(own) || own.result()->rank() != 4 ||
            estimate(next->weights.data->count()) > kMostWeights ||
            estimate(conv.x.output * conv.filters * fewest_rows) > static_cast<double>(band_floats(true))) {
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
            expansion->weights = expansion->packed_direct(builder, expansion->storage, expansion->is_stem());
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
        const i64 copy_floats = band_floats(projection.has_value()) * block_percent / 100;
        const Size height = clamp(
            floor_div(copy_floats, width * max(group * conv.y.stride * conv.z.taps, projection ? conv.filters : 0)),
            projection && !expands ? 2 : 2 * conv.y.taps, max(conv.y.output, 1));
        const Size fewest_bands = ceil_div(conv.y.output, height);
        // Cores that split the channels would have to exchange the whole result, since the next layer splits the rows.
        const bool split_rows =
            estimate(conv.y.output * conv.x.output) > (expands ? 1.5 * static_cast<double>(conv.channels) : 64);
        // A few images are work enough for each core.
        const Size for_threads = max(round_up(fewest_bands, 2), projection ? kMostProjectedBands : 0);
        const Size most_bands = select(less(conv.images, 4), min(for_threads, conv.y.output), fewest_bands);
        const Strips strips{.bands = split_rows ? most_bands : fewest_bands,
                            .pieces = has_whole_rows ? 1 : ceil_div(conv.x.output, longest)};
        const Blocks blocks = strips.blocks(conv, projection ? conv.filters : group);

        const char* kernel =
            expands ? "conv.expand_depthwise" : (group_width > 1 ? "conv.narrow_groups" : "conv.depthwise");
        CpuWriter out(with_format(kernel, weights) + (projection ? ".projected" : ""), Tuning::kTuned,
                      "conv/depthwise.h");
        out.link("conv/depthwise.cpp");
        out.link("conv/depthwise_runs.cpp");
        out.link("conv/direct.cpp");
        write_destination(out, node, DType::kF32,
                          projection ? lanes_for(projection->weights) : EpilogueLanes::kAlongRows);
        write_convolution(out, conv, blocks);
        const Size copy = conv.y.reach(height) * width * group * conv.z.taps;
        Work work = work_of(conv, blocks, copy * 4, conv.filters * conv.taps() * group_width);
        if (projection) {
            write_projection(out, node, copy, height, work);
        }
        if (expands) {
            write_expansion(out, height, work);
        }
        out.line("convolve_depthwise(conv, {}, destination, task, begin, end);",
                 out.fields({{"weights", weights_text(out, weights)},
                             {"z", axis_text(out, conv.z)},
                             {"group_width", group_width},
                             {"strips", strips.text(out)},
                             {"fewest_bands", fewest_bands},
                             {"expansion", expands ? "&expansion" : "nullptr"},
                             {"projection", projection ? "&projection" : "nullptr"}}));
        return {out.finish(work)};
    }

private:
    // These three add their share to the work. `height` is the most rows in a band.
    void write_projection(CpuWriter& out, const Node& node, const Size& offset, const Size& height, Work& work) const {
        const Size& filters = node.result()->dim(-1);
        const std::string before = write_epilogue(out, "unprojected", projection->before,
                                                  with_entry(node.result()->shape(), 3, conv.filters), DType::kF32);
        out.line("const Projection projection{};", out.fields({{"before", before},
                                                               {"weights", weights_text(out, projection->weights)},
                                                               {"filters", filters},
                                                               {"group", column_group(filters)},
                                                               {"offset", offset}}));
        work.scratch_bytes += height * conv.x.output * conv.filters * 4;
        work.operations += node.result()->count() * conv.filters * 2;
    }

    void write_expansion(CpuWriter& out, const Size& height, Work& work) const {
        const Shape shape{conv.images, conv.y.input, conv.x.input, conv.filters};
        const std::string epilogue =
            write_epilogue(out, "expanded", expansion->finish, shape, DType::kF32, lanes_for(expansion->weights));
        const bool has_groups = conv.filters > column_group(conv.filters);
        const Size band_blocks = ceil_div(min(conv.y.reach(height), conv.y.input) * conv.x.input, kMostBlockRows);
        const Panels& panels = expansion->weights;
        if (expansion->is_stem()) {
            write_stem(out, work);
        }
        out.line("const Expansion expansion{};",
                 out.fields({{"weights", weights_text(out, panels, 0, kMostBlockRows, has_groups ? band_blocks : 1)},
                             {"epilogue", epilogue},
                             {"prepared_step", has_groups ? prepared_bytes(panels) : 0},
                             {"stem", expansion->is_stem() ? "&stem" : "nullptr"}}));
        work.operations += product(shape) * conv.channels * expansion->conv.taps() * 2;
    }

    void write_stem(CpuWriter& out, Work& work) const {
        const Geometry& first = expansion->conv;
        const Strips rows{.bands = first.y.output,
                          .pieces = ceil_div(first.x.output, kMostBlockRows),
                          .height = 1,
                          .width = clamp(first.x.output, 1, kMostBlockRows)};
        write_convolution(out, first, rows.blocks(first, kGroupWidth), {}, "first");
        const Size start = round_up(work.scratch_bytes, kCacheLine);
        out.line("const Stem stem{};", out.fields({{"conv", "first"},
                                                   {"pieces", rows.pieces},
                                                   {"offset", floor_div(start - host::kBlockScratchBytes, 4)}}));
        work.scratch_bytes = start + host::kBlockScratchBytes + staged_bytes(first, rows, true);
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

/// Rows are computed twice where bands overlap, so each must cost about as little as a pointwise layer's.
bool is_light_stem(const Geometry& conv) {
    constexpr i64 kMostTaps = 9;
    return conv.has_few_channels() && conv.taps() <= kMostTaps && conv.filters <= kGroupWidth;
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
        input->only_user() != &node || std::ranges::any_of(loads_in(offer.finish), reads_input)) {
        return "no convolution feeds it alone";
    }
    offer.absorbed = input->producer();
    Geometry& first = offer.expansion.emplace(*offer.absorbed, true).conv;
    if (is_light_stem(first) && leaves_the_cache(*offer.absorbed)) {
        first.read_planes(offer.absorbed->as<Conv>()->input);
    } else if (!first.is_pointwise()) {
        return "the layer before it is neither pointwise nor a first layer with a small window and a large result";
    }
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
