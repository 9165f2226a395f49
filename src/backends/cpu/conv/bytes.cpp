// Convolutions and matrix products of bytes. A matrix is an image of one row.
#include <algorithm>
#include <cmath>

#include "backends/cpu/convolution.h"
#include "kernels/conv/byte_depthwise.h"
#include "kernels/conv/byte_winograd.h"
#include "kernels/matmul/overlapped_tiles.h"
#include "kernels/matmul/prepared.h"

namespace ingot::cpu {
namespace {

template <class T>
Value* flat_constant(Builder& builder, std::vector<T> values) {
    const i64 count = length(values);
    return builder.constant(Tensor::of({count}, std::move(values)));
}

constexpr int kLargestPair = 32767 / 255;

/// Whether the products of each two neighbouring weights with any two bytes add up within 16 bits.
bool do_pairs_fit(const std::vector<i8>& packed) {
    bool fit = true;
    for (std::size_t position = 0; position < packed.size(); position += 2) {
        // Weights of opposite signs cancel, and one alone always fits.
        fit = fit && std::abs(packed[position] + packed[position + 1]) <= kLargestPair;
    }
    return fit;
}

/// `Weights<u8>::are_small`, or nothing if too few are for the processor to foresee it. With `adds_lines` the pairs of
/// both lines must fit 16 bits together.
std::vector<u8> find_small_lines(const std::vector<i8>& packed, bool adds_lines) {
    constexpr std::size_t kLineBytes = kPanelWidth * kQuadBytes;
    std::vector<u8> are_small;
    for (std::size_t first = 0; first < packed.size(); first += 2 * kLineBytes) {
        int largest = 0;
        for (std::size_t at = first; at < first + kLineBytes; at += 2) {
            for (const int sign : {1, -1}) {
                const auto reach = [&](std::size_t pair) {
                    return std::max(sign * packed[pair], 0) + std::max(sign * packed[pair + 1], 0);
                };
                largest = std::max(largest, adds_lines ? reach(at) + reach(at + kLineBytes)
                                                       : std::max(reach(at), reach(at + kLineBytes)));
            }
        }
        are_small.push_back(largest <= kLargestPair ? 1 : 0);
    }
    // Where pairs do not fit, the quicker way gains twice as much.
    const i64 others = std::ranges::count(are_small, 0);
    return others * (adds_lines ? 6 : 2) <= length(are_small) ? are_small : std::vector<u8>();
}

struct ByteOffer : ConvOffer {
    Value* zero_point;
    Value* totals = nullptr;  // of each packed filter's weights
    bool is_matrix;

    explicit ByteOffer(const Node& node) : is_matrix(node.as<MatMul>() != nullptr) {
        if (const auto* product = node.as<MatMul>()) {
            const i64 depth = product->right->dim(0).value();
            const Size rows = ingot::product(std::span(node.result()->shape()).first(node.result()->rank() - 1));
            conv.parts = {{.view = {.base = product->left, .strides = {0, 0, depth, 1}}, .channels = depth}};
            conv.x = {.input = rows, .output = rows};
            conv.channels = depth;
            conv.filters = product->right->dim(1).value();
            weights.data = product->right;
            zero_point = product->bytes.zero_point;
        } else {
            read_convolution(node);
        }
        finish = *node.operation().epilogue();
        cost = direct_cost(conv);
    }

    void read_convolution(const Node& node) {
        constexpr i64 kMostPlanes = 4;
        const Conv& original = *node.as<Conv>();
        conv = Geometry(original, *node.result(), false);
        // The few planes of a picture are too narrow to transpose in vectors, but staging can interleave them.
        const std::optional<Transposition> moved = as_transposition(original.input);
        if (moved && moved->order == std::vector<i64>{0, 2, 3, 1} && conv.channels * conv.groups <= kMostPlanes) {
            conv.parts[0].view = {.base = moved->source,
                                  .strides = permuted(compact_view(moved->source).strides, moved->order)};
        }
        conv.parts[0].channels = conv.channels * conv.groups;
        weights.data = original.weights;
        zero_point = original.bytes.zero_point;
    }

    const char* name() const override { return is_matrix ? "matmul" : "conv"; }
    void visit(FieldVisitor& visit) override {
        ConvOffer::visit(visit);
        visit("zero_point", zero_point);
        visit("totals", totals);
    }

    /// Flipping the top bit of both a pixel and the zero point makes them unsigned, and keeps their difference.
    std::vector<CpuWriter::Field> write_padding(CpuWriter& out) const {
        const i64 flip = zero_point->dtype() == DType::kI8 ? 0x80 : 0;
        out.line("const u8 zero_point = *{} ^ {};", out.input(zero_point), flip);
        return {{"padding", "zero_point"}, {"flip", flip}};
    }
};

struct ByteProduct : ByteOffer {
    bool pairs_fit = false;

    Value* are_small = nullptr;

    using ByteOffer::ByteOffer;

    void visit(FieldVisitor& visit) override {
        ByteOffer::visit(visit);
        visit("are_small", are_small);
    }

    bool reads_in_place() const {
        const View& view = conv.parts[0].view;
        return view.base->dtype() == DType::kU8 && conv.channels % kQuadBytes == 0 && view.strides[3] == 1 &&
               is_unpadded(conv.y) && is_unpadded(conv.x);
    }

    void pack(Builder& builder) override {
        // A run is a row of the window if its taps touch in the staged copy. In place, runs are whole quads either way.
        const i64 run_taps = conv.x.dilation == 1 ? conv.x.taps : 1;
        const i64 run_bytes = round_up(run_taps * conv.channels, kQuadBytes).value();
        std::vector<i64> places;  // in a panel, of the first filter's weights
        for (i64 channel = 0; channel < conv.channels; ++channel) {
            for (i64 tap = 0; tap < conv.taps(); ++tap) {
                const i64 byte = (tap / run_taps * run_bytes) + (tap % run_taps * conv.channels) + channel;
                places.push_back((byte / kQuadBytes * kQuadBytes * kPanelWidth) + (byte % kQuadBytes));
            }
        }
        const i64 filter_bytes = conv.taps() / run_taps * run_bytes;
        const i64 padded_group = round_up(conv.filters, kPanelWidth).value();
        std::vector<i8> packed(conv.groups * padded_group * filter_bytes);
        std::vector<i32> sums(conv.groups * padded_group);
        const char* const given = constant_of(weights.data)->bytes().data();
        for (i64 filter = 0; filter < conv.groups * conv.filters; ++filter) {
            const i64 slot = (filter / conv.filters * padded_group) + (filter % conv.filters);
            const i64 lane = slot % kPanelWidth;
            i8* const first = packed.data() + ((slot - lane) * filter_bytes) + (lane * kQuadBytes);
            for (i64 step = 0; step < length(places); ++step) {
                const i64 position = is_matrix ? (step * conv.filters) + filter : (filter * length(places)) + step;
                sums[slot] += first[places[step]] = static_cast<i8>(given[position]);
            }
        }
        pairs_fit = do_pairs_fit(packed);
        // Where taps do not touch, a run is one pixel's channels.
        if ((conv.channels % kQuadBytes == 0 ? conv.channels : run_bytes) % (2 * kQuadBytes) == 0) {
            std::vector<u8> flags = find_small_lines(packed, pairs_fit);
            are_small = flags.empty() ? nullptr : flat_constant(builder, std::move(flags));
        }
        weights.data = flat_constant(builder, std::move(packed));
        totals = flat_constant(builder, std::move(sums));
    }

    /// They are compiled for this layer alone, which only a shallow one with a light epilogue repays.
    std::string overlapped_text(CpuWriter& out, const Size& filter_bytes) const {
        constexpr double kDeepest = 1024;
        constexpr i64 kCostliest = 40;
        if (estimate(filter_bytes) > kDeepest || cost_of(finish) > kCostliest ||
            column_group(conv.filters) != kGroupWidth || estimate(conv.pixels()) < host::kFewestOverlappedRows) {
            return "nullptr";
        }
        out.include("matmul/overlapped_tiles.h");
        return fmt::format("overlapped_tiles<{}>(finish)", finish.dtype());
    }

    std::string panels_text(CpuWriter& out) const {
        out.multiplies_in("int8", kMatrixUnit);
        const Size filter_bytes = floor_div(weights.data->count(), totals->count());
        const Size block_bytes = host::prepared_block_bytes(min(conv.pixels(), kMostBlockRows), filter_bytes);
        return out.fields({{"engine", use_engine(out, "bytes", "matmul/bytes.cpp", DType::kU8)},
                           {"data", out.input(weights.data)},
                           {"totals", out.input(totals)},
                           {"zero_point", "zero_point"},
                           {"pairs_fit", pairs_fit ? "true" : "false"},
                           {"features", "task.features"},
                           {"prepared", prepared_text(out, block_bytes)},
                           {"are_small", are_small != nullptr ? out.input(are_small) : "nullptr"},
                           {"overlapped", overlapped_text(out, filter_bytes)}});
    }

    Launches launches(const Node& node) const override {
        CpuWriter out(is_matrix ? "matmul.int8" : "conv.int8", Tuning::kTuned, "conv/direct.h");
        write_destination(out, node, DType::kI32, EpilogueLanes::kBesideMatrixUnit);
        const std::vector<CpuWriter::Field> padding = write_padding(out);
        const std::string panels = panels_text(out);
        // Threads share the units in order. So blocks are long where the weights are the larger part, and each thread
        // reads only its own filters; and otherwise short, so that each keeps its own pixels from layer to layer.
        const Size activations =
            conv.parts[0].view.base->count() + node.result()->count() * byte_width(node.result()->dtype());
        const Size most = conv.taps() > 1
                              ? kMostBlockRows
                              : select(less(activations, weights.data->count()), kMostBlockRows, kSmallBlockRows);
        const i64 span = column_group(conv.filters);
        if (reads_in_place()) {
            const Blocks blocks{even_blocks(conv.pixels(), most), span, conv.filters};
            return {out.finish(write_direct(out, conv, panels, blocks, std::nullopt, false, padding))};
        }
        const Strips strips = Strips::of(conv, most);
        return {out.finish(write_direct(out, conv, panels, strips.blocks(conv, span), strips, false, padding))};
    }
};

struct ByteWinograd final : ByteProduct {
    static constexpr i64 kBlockTiles = 54;

    using ByteProduct::ByteProduct;

    bool has_small_sums() const {
        const Tensor& given = *constant_of(weights.data);
        std::vector<i64> magnitudes(conv.filters);
        for (i64 filter = 0, position = 0; filter < conv.filters; ++filter) {
            for (const i64 end = position + (conv.taps() * conv.channels); position < end; ++position) {
                magnitudes[filter] += std::abs(given.at<i8>(position));
            }
        }
        return std::ranges::max(magnitudes) < host::kByteWinogradBound;
    }

    Launches launches(const Node& node) const override {
        CpuWriter out("conv.int8_winograd", Tuning::kTuned, "conv/byte_winograd.h");
        for (const char* source :
             {"conv/byte_winograd.cpp", "conv/direct.cpp", "matmul/short_tiles.cpp", "matmul/passes.cpp"}) {
            out.link(source);
        }
        write_destination(out, node, DType::kI32, EpilogueLanes::kBesideMatrixUnit);
        const Strips strips = Strips::of(conv, kMostBlockRows);
        const Blocks blocks = strips.blocks(conv, column_group(conv.filters));
        write_convolution(out, conv, blocks, write_padding(out));
        const Size tiles =
            conv.images * ceil_div(conv.y.output, host::kByteTile) * ceil_div(conv.x.output, host::kByteTile);
        out.call("convolve_byte_winograd",
                 {"conv", panels_text(out), strips.text(out), out.size(even_blocks(tiles, kBlockTiles)),
                  "destination, task, begin, end"});
        const host::ByteWinogradScratch<Size> scratch(conv.channels, min(tiles, kBlockTiles));
        return {out.finish(work_of(conv, blocks, max(scratch.words * 4, staged_bytes(conv, strips, false)),
                                   conv.filters * conv.taps() * conv.channels))};
    }
};

struct ByteDepthwise final : ByteOffer {
    using ByteOffer::ByteOffer;

    void pack(Builder& builder) override {
        const std::vector<i64> given = constant_of(weights.data)->integers();
        const i64 padded = round_up(conv.filters, kPanelWidth).value();
        std::vector<i32> packed(conv.taps() * padded);
        std::vector<i32> sums(padded);
        for (i64 position = 0; position < length(given); ++position) {
            const i64 filter = position / conv.taps();
            sums[filter] += packed[(position % conv.taps() * padded) + filter] = static_cast<i32>(given[position]);
        }
        weights.data = flat_constant(builder, std::move(packed));
        totals = flat_constant(builder, std::move(sums));
    }

    Launches launches(const Node& node) const override {
        CpuWriter out("conv.int8_depthwise", Tuning::kTuned, "conv/byte_depthwise.h");
        out.include("math/scalar.h");
        out.multiplies_in("int8");
        out.epilogue("finish", finish, node.result()->shape(), DType::kI32);
        // Each strip has at least two rows, so that it does not copy mostly what its neighbours copy too.
        const Strips strips = Strips::of(conv, clamp(conv.x.output * 2, kSmallBlockRows, 1024));
        const Blocks blocks = strips.blocks(conv, conv.filters);
        write_convolution(out, conv, blocks, write_padding(out));
        const std::vector<std::string> arguments{strips.text(out), out.input(weights.data), out.input(totals),
                                                 out.output(node.result())};
        out.line("convolve_byte_depthwise(conv, {}, finish, task, begin, end);", join(arguments));
        Work work = work_of(conv, blocks, 0, conv.filters * conv.taps());
        work.scratch_bytes = host::byte_depthwise_scratch(conv.y, conv.x, strips.height, strips.width, conv.filters);
        return {out.finish(work)};
    }
};

template <class Op>
Answer offer_byte_product(const Node& node, const Request& /*request*/) {
    if (node.as<Op>()->bytes.zero_point == nullptr) {
        return "its operands are not bytes";
    }
    ByteProduct offer(node);
    return offer.weights.data->dtype() == DType::kI8 ? Answer(offer) : "its weights need nine bits";
}

Answer offer_byte_winograd(const Node& node, const Request& /*request*/) {
    constexpr double kEvaluationInTiles = 6;
    constexpr double kSlowerThanBytes = 1.45;
    if (node.as<Conv>()->bytes.zero_point == nullptr) {
        return "its operands are not bytes";
    }
    ByteWinograd offer(node);
    const Geometry& conv = offer.conv;
    const auto is_plain = [](const Axis<Size>& axis) {
        return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    if (!is_plain(conv.y) || !is_plain(conv.x) || conv.groups > 1 || conv.channels < 2 * kPanelWidth ||
        conv.channels % kQuadBytes != 0) {
        return "it is for one group of 3 x 3 windows with a stride of 1, over 32 or more channels in whole quads";
    }
    if (offer.weights.data->dtype() != DType::kI8 || !offer.has_small_sums()) {
        return "its sums could pass 26 bits";
    }
    const double tiles = estimated_tiles(conv, host::kByteTile,
                                         [](const Axis<Size>& axis) { return ceil_div(axis.output, host::kByteTile); });
    const double points = estimate(round_up(conv.filters, kPanelWidth) * conv.channels * host::kBytePoints);
    offer.cost.multiply_adds =
        (tiles + (kEvaluationInTiles * std::ceil(tiles / ByteWinograd::kBlockTiles))) * points * kSlowerThanBytes;
    offer.cost.vector_operations = tiles * static_cast<double>((conv.channels + conv.filters) * host::kBytePoints);
    return offer;
}

Answer offer_byte_depthwise(const Node& node, const Request& /*request*/) {
    if (node.as<Conv>()->bytes.zero_point == nullptr) {
        return "its operands are not bytes";
    }
    ByteDepthwise offer(node);
    if (!offer.conv.is_depthwise() || !offer.make_depthwise()) {
        return "it is for one filter on each channel";
    }
    offer.cost = product_cost(estimated_tiles(offer.conv),
                              estimate(round_up(offer.conv.filters, kPanelWidth) * offer.conv.taps()));
    return offer;
}

}  // namespace

Methods bytes_methods() {
    return {{"conv.int8", "conv", offer_byte_product<Conv>, true},
            {"conv.int8_winograd", "conv", offer_byte_winograd, true},
            {"conv.int8_depthwise", "conv", offer_byte_depthwise, true},
            {"matmul.int8", "matmul", offer_byte_product<MatMul>, true}};
}

}  // namespace ingot::cpu
