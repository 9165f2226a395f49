// Launches of the tuned float products and convolutions: how the work is cut up, and how much scratch that takes.
#include <algorithm>
#include <array>

#include "codegen/emitters.h"
#include "codegen/plain_epilogue.h"
#include "ir/tiled_operations.h"
#include "kernels/blocking.h"

namespace ingot {
namespace {

using blocking::kBlockScratch;
using blocking::kGroupWidth;
using blocking::kMostBlockRows;
using blocking::kPanelWidth;

constexpr double kBlockFloats = 100'000;  // of input, which stay in the second-level cache while the columns go by
constexpr double kFewWeights = 32'768;    // these stay there instead, and small blocks write whole rows of the result
constexpr i64 kSmallBlockRows = 96;
constexpr i64 kWarmFloats = 32'768;

struct Partition {
    Size row_blocks;
    Size span;
    Size columns;

    Size units() const { return row_blocks * ceil_div(columns, span); }
    std::string text(KernelWriter& out) const {
        return fmt::format("{{{}, {}, {}}}", out.size(row_blocks), out.size(span), column_group(columns));
    }
};

/// An even number of blocks, unless one will do. Two cores then keep the same halves of an image from layer to layer.
Size even_blocks(const Size& count, const Size& most) {
    const Size blocks = ceil_div(count, most);
    return min(select(less(1, blocks), round_up(blocks, 2), blocks), count);
}

/// The most rows in a block, and the columns in a unit of work.
std::pair<i64, Size> block_shape(const Size& rows, double floats_per_row, const Size& depth, const Size& columns,
                                 i64 percent) {
    const auto scaled = [&](i64 most) { return std::min(most * percent / 100, kMostBlockRows); };
    if (columns.is_constant() && estimate(depth * columns) <= kFewWeights && estimate(rows) >= 7 * kSmallBlockRows) {
        return {scaled(kSmallBlockRows), round_up(columns, kPanelWidth)};
    }
    const auto fitting = static_cast<i64>(kBlockFloats / std::max(floats_per_row, 1.0));
    // With few columns it is the rows that must give every thread some work.
    const auto shared_out = static_cast<i64>(std::min(estimate(rows * ceil_div(columns, kGroupWidth)) / 8, 1e6));
    return {scaled(std::clamp<i64>(std::min(std::max<i64>(fitting, 100), shared_out), 25, kMostBlockRows)),
            column_group(columns)};
}

Partition partition_rows(const Size& rows, const Size& depth, const Size& columns, i64 percent) {
    const auto [most_rows, span] = block_shape(rows, estimate(depth), depth, columns, percent);
    return {.row_blocks = even_blocks(rows, most_rows), .span = span, .columns = columns};
}

/// Defines a function of that name, and returns the `Epilogue` for it.
std::string write_epilogue(KernelWriter& out, const std::string& name, const Expr& epilogue, const Shape& shape,
                           const Value* residual) {
    out.epilogue(name, epilogue, shape);
    return fmt::format("epilogue_of({}, {})", name, plain_epilogue_text(out, epilogue, shape, residual));
}

/// Defines `destination`.
void write_destination(KernelWriter& out, const Node& node) {
    const Expr& finish = *node.operation().epilogue();
    const Shape& shape = node.result()->shape();
    Value* residual = residual_of(finish, shape);
    const std::string epilogue = write_epilogue(out, "finish", finish, shape, residual);
    const std::string columns = out.size(shape.back());
    const std::string is_cold = out.size(less(kWarmFloats, node.result()->count()));
    const std::string result = out.output(node.result());
    out.line("const Destination destination{{{}, {}, {}, {} != 0, {}}};", result, columns, epilogue, is_cold,
             residual != nullptr ? out.input(residual) : "nullptr");
}

const char* suffix_of(const PackedWeights& weights) {
    constexpr std::array kSuffixes = {"", ".f16", ".bf16", ".int8"};
    return kSuffixes.at(static_cast<std::size_t>(weights.format));
}

std::string weights_text(KernelWriter& out, const PackedWeights& weights, const Size& offset) {
    std::string text = out.input(weights.data) + ", ";
    text += out.size(offset);
    if (weights.format != blocking::WeightFormat::kFloat32) {
        text += fmt::format(", blocking::WeightFormat({})", static_cast<int>(weights.format));
    }
    return "{" + text + (weights.scales != nullptr ? ", " + out.input(weights.scales) : "") + "}";
}

std::string axis_text(KernelWriter& out, const ConvAxis& axis) {
    return "{" + out.sizes({axis.input, axis.output, axis.taps, axis.stride, axis.dilation, axis.pad}) + "}";
}

/// How one method divides a convolution, and how its kernel is called.
struct ConvPlan {
    const char* source;
    std::string call;  // up to the destination
    Partition partition;
    Size scratch_floats;
};

ConvPlan plan_in_place(const TiledConv& conv) {
    const i64 taps = conv.y.taps * conv.x.taps;
    return {"convolution.cpp", "convolve_in_place(conv",
            partition_rows(conv.pixels(), taps * conv.channels, conv.filters, conv.block_percent), 2 * taps};
}

/// The blocks of the methods that work on rectangles of the output.
struct Strips {
    Size height;  // these two are the most
    Size width;
    std::string text;
    Partition partition;
};

Strips strips_of(KernelWriter& out, const TiledConv& conv) {
    const i64 taps = conv.y.taps * conv.x.taps;
    const auto floats_per_row = static_cast<double>(conv.channels * conv.y.stride * conv.x.stride);
    auto [most_rows, span] =
        block_shape(conv.pixels(), floats_per_row, taps * conv.channels, conv.filters, conv.block_percent);
    // Taller blocks copy less input twice, and leave more pixels to a tap that is clipped.
    const bool tall = (most_rows == kSmallBlockRows && taps > 1) || conv.method == ConvMethod::kClipped;
    most_rows = tall ? kMostBlockRows : most_rows;
    const Size pieces = ceil_div(conv.x.output, most_rows);
    const Size height = clamp(floor_div(most_rows, max(conv.x.output, 1)), 1, max(conv.y.output, 1));
    const Size bands = even_blocks(conv.y.output, height);
    return {.height = height,
            .width = clamp(conv.x.output, 1, most_rows),
            .text = "{" + out.sizes({bands, pieces}) + "}",
            .partition = {.row_blocks = conv.images * bands * pieces, .span = span, .columns = conv.filters}};
}

ConvPlan plan_staged(KernelWriter& out, const TiledConv& conv) {
    const bool planar = conv.method == ConvMethod::kPlanar;
    const Strips strips = strips_of(out, conv);
    const Size copy = conv.y.reach(strips.height) * conv.x.reach(strips.width) * conv.channels;
    return {"convolution.cpp", fmt::format("convolve_staged(conv, {}, {}", strips.text, planar), strips.partition,
            copy + round_up((planar ? conv.channels : 1) * conv.y.taps * conv.x.taps * 2, kPanelWidth)};
}

ConvPlan plan_clipped(KernelWriter& out, const TiledConv& conv) {
    const Strips strips = strips_of(out, conv);
    return {"clipped.cpp", "convolve_clipped(conv, " + strips.text, strips.partition, 0};
}

ConvPlan plan_winograd(KernelWriter& out, const TiledConv& conv) {
    const Size tiles = conv.images * conv.y.tiles(conv.tile) * conv.x.tiles(conv.tile);
    const i64 most_tiles = winograd_block_tiles(conv);
    const Size channels = round_up(conv.channels, kPanelWidth);
    const i64 points = (conv.tile + 2) * (conv.tile + 2);
    const std::string importance = out.input(conv.importance);
    return {
        "winograd.cpp",
        fmt::format("convolve_winograd(conv, {}, {{{}, {}}}", conv.tile, importance, out.input(conv.direct_weights)),
        {.row_blocks = ceil_div(tiles, most_tiles), .span = column_group(conv.filters), .columns = conv.filters},
        kMostBlockRows / 4 + channels + points * (min(tiles, most_tiles) * (channels + kGroupWidth) + 2 * kPanelWidth)};
}

ConvPlan plan_depthwise(KernelWriter& out, const TiledConv& conv) {
    const bool expands = conv.expansion_weights != nullptr;
    const i64 group = column_group(conv.filters);
    // A long signal is cut so that its copy stays in the cache, into pieces that are well longer than their overlap.
    const Size longest = expands ? conv.x.output : max(256, conv.x.reach(1) * 2);
    const Size pieces = expands ? 1 : ceil_div(conv.x.output, longest);
    const Size width = max(conv.x.reach(min(conv.x.output, longest) + blocking::kDepthwiseRun),
                           expands ? conv.x.pad + conv.x.input : 0);
    // The rows that two bands share are expanded twice, so an expansion wants tall bands.
    const i64 copy_floats = (expands ? 65'536 : 32'768) * conv.block_percent / 100;
    const Size height =
        clamp(floor_div(copy_floats, width * group * conv.y.stride), 2 * conv.y.taps, max(conv.y.output, 1));
    const Size bands_alone = ceil_div(conv.y.output, height);
    // Cores that split the channels would have to exchange the whole result, since the next layer splits the rows.
    const bool split_rows =
        estimate(conv.y.output * conv.x.output) > (expands ? 1.5 * static_cast<double>(conv.channels) : 64);
    const Size bands = split_rows ? min(round_up(bands_alone, 2), conv.y.output) : bands_alone;
    if (expands) {
        const Shape shape{conv.images, conv.y.input, conv.x.input, conv.filters};
        const std::string epilogue = write_epilogue(out, "expanded", conv.expansion_finish, shape, nullptr);
        out.line("const Expansion expansion{{{}, {}}};", out.input(conv.expansion_weights), epilogue);
    }
    const std::string strips = "{" + out.sizes({bands, pieces}) + "}";
    return {"depthwise.cpp",
            fmt::format("convolve_depthwise(conv, {}, {}, {}, {}", conv.group_width, strips, out.size(bands_alone),
                        expands ? "&expansion" : "nullptr"),
            {.row_blocks = conv.images * bands * pieces, .span = group, .columns = conv.filters},
            conv.y.reach(height) * width * group};
}

ConvPlan plan_of(KernelWriter& out, const TiledConv& conv) {
    switch (conv.method) {
        case ConvMethod::kInPlace: return plan_in_place(conv);
        case ConvMethod::kWinograd: return plan_winograd(out, conv);
        case ConvMethod::kDepthwise: return plan_depthwise(out, conv);
        case ConvMethod::kClipped: return plan_clipped(out, conv);
        default: return plan_staged(out, conv);
    }
}

std::string kernel_name(const TiledConv& conv) {
    constexpr std::array kNames = {"conv.direct",   "conv.staged",    "conv.planar",
                                   "conv.winograd", "conv.depthwise", "conv.clipped"};
    if (conv.group_width > 1) {
        return "conv.narrow_groups";
    }
    const std::string name =
        conv.expansion_weights != nullptr ? "conv.expand_depthwise" : kNames.at(static_cast<std::size_t>(conv.method));
    return conv.tile != 0 ? fmt::format("{0}{1}x{1}", name, conv.tile) : name;
}

Size multiply_adds(const TiledConv& conv) {
    const bool depthwise = conv.method == ConvMethod::kDepthwise;
    const Size own = conv.pixels() * conv.groups * conv.filters * conv.y.taps * conv.x.taps *
                     (depthwise ? conv.group_width : conv.channels);
    return conv.expansion_weights != nullptr
               ? own + conv.images * conv.y.input * conv.x.input * conv.channels * conv.filters
               : own;
}

}  // namespace

Launches emit_tiled_product(const Node& node, Tuning /*tuning*/) {
    const TiledProduct& product = *node.as<TiledProduct>();
    const Size& columns = node.result()->dim(-1);
    const Partition partition = partition_rows(product.rows, product.depth, columns, product.block_percent);
    KernelWriter out(std::string("matmul.tiled") + suffix_of(product.weights), Tuning::kTuned, "product.h");
    out.link("product.cpp");
    write_destination(out, node);
    out.open(fmt::format("for_each_batch(begin, end, {}, [&](i64 batch, i64 first, i64 last) {{",
                         out.size(partition.units())));
    out.name_index(0, "batch");
    const std::string left = out.input(product.left) + " + ";

    const std::string left_offset = out.size(product.left_offset);
    const std::string weights = weights_text(out, product.weights, product.weights_offset);
    const std::string sizes = out.sizes({product.row_stride, product.rows, product.depth, columns});
    out.line("const Product product{{{}, {}, {}, {}}};", left + left_offset, sizes, weights, partition.text(out));
    out.line("multiply(product, destination.from(batch * product.rows, 0), task, first, last);");
    out.close("});");
    return {out.finish({.units = product.batches * partition.units(),
                        .operations = node.result()->count() * product.depth * 2,
                        .scratch_bytes = kBlockScratch * 4})};
}

Launches emit_tiled_conv(const Node& node, Tuning /*tuning*/) {
    const TiledConv& conv = *node.as<TiledConv>();
    KernelWriter out(kernel_name(conv) + suffix_of(conv.weights), Tuning::kTuned, "convolution.h");
    write_destination(out, node);
    const ConvPlan plan = plan_of(out, conv);
    for (const char* source : {"product.cpp", "convolution.cpp", plan.source}) {
        out.link(source);
    }
    out.line("const ImagePart parts[] = {{");
    for (const TiledConv::Part& part : conv.parts) {
        const std::string offset = out.size(part.view.offset);
        const std::string strides = out.sizes(part.view.strides);
        out.line("{{{} + {}, {}, {}}},", out.input(part.view.base), offset, part.channels, strides);
    }
    out.line("}};");
    const std::string images = out.size(conv.images);
    const std::string y = axis_text(out, conv.y);
    const std::string x = axis_text(out, conv.x);
    const std::string partition = plan.partition.text(out);
    const std::string weights = weights_text(out, conv.weights, 0);
    out.line("const Convolution conv{{parts, {}, {}, {}, {}, {}, {}, {}, {}, {}}};", conv.parts.size(), images, y, x,
             conv.channels, conv.filters, conv.groups, weights, partition);
    out.line("{}, destination, task, begin, end);", plan.call);
    return {out.finish({.units = plan.partition.units() * conv.groups * less(0, conv.pixels()),
                        .operations = multiply_adds(conv) * 2,
                        .scratch_bytes = (plan.scratch_floats + kBlockScratch) * 4})};
}

}  // namespace ingot
