#include "codegen/emit_quantized.h"

#include <algorithm>

#include "ir/quantized_operations.h"
#include "kernels/integer_layout.h"

namespace ingot {
namespace {

constexpr i64 kBandInputBytes = 256 << 10;  // stays in the second-level cache while the blocks of filters pass over it
constexpr i64 kShortBandPixels = 96;
constexpr i64 kOverreadBytes = 64;  // kernels read whole quads and vectors from a copied band

/// See `IntegerAxis` in kernels/integer_conv.h.
struct Axis {
    Size input = 1;
    Size output = 1;
    i64 taps = 1;
    i64 stride = 1;
    i64 dilation = 1;
    Size pad = 0;

    Size span(const Size& outputs) const { return ((outputs - 1) * stride) + ((taps - 1) * dilation) + 1; }
    bool is_unpadded() const { return pad == 0 && provably_at_most(span(output), input); }
    bool is_pointwise() const { return taps == 1 && stride == 1 && pad == 0 && output == input; }

    std::string text(KernelWriter& out) const {
        return fmt::format("{{{}}}", out.sizes({input, output, taps, stride, dilation, pad}));
    }
};

/// The operation as a convolution over two axes.
struct Image {
    Size count = 1;
    Axis y;
    Axis x;
    Size channels;

    Image(const IntegerConv& conv, const Shape& result) : channels(conv.input->dim(conv.planar ? 1 : -1)) {
        for (i64 axis = 0; axis < length(conv.taps); ++axis) {
            (axis == 0 ? y : x) = {.input = conv.input->dim(axis + (conv.planar ? 2 : 1)),
                                   .output = result[axis + 1],
                                   .taps = conv.taps[axis],
                                   .stride = conv.window.strides[axis],
                                   .dilation = conv.window.dilations[axis],
                                   .pad = conv.window.pads[axis]};
        }
        if (!conv.planar && y.is_pointwise() && x.is_pointwise()) {
            y.input = y.output = product(std::span(result).first(result.size() - 1));
            x = {};
        } else {
            count = result[0];
        }
    }
};

/// Threads share the units in order. So bands are long where the weights are the larger part, and each thread reads
/// only its own filters; and otherwise short, so that each keeps its own pixels from layer to layer.
Size choose_band_rows(const IntegerConv& conv, const Image& image, const Value& result) {
    const Size activation_bytes = conv.input->count() + (result.count() * byte_width(result.dtype()));
    const Size by_filters = conv.depthwise ? 0 : less(activation_bytes, conv.weights->count());
    // The guess for a size that data decides may well be 0.
    const double pixel_bytes = std::max(estimate(image.channels), 1.0) * static_cast<double>(image.y.stride) *
                               static_cast<double>(image.x.stride);
    const auto band_pixels = static_cast<i64>(static_cast<double>(kBandInputBytes) / pixel_bytes);
    const auto bands_of = [&](i64 pixels, i64 fewest_rows) {
        return ceil_div(image.y.output, max(floor_div(pixels, max(image.x.output, 1)), fewest_rows));
    };
    const Size bands = select(by_filters, bands_of(std::max(band_pixels, kChunkPixels), 1),
                              round_up(bands_of(kShortBandPixels, 2), 2));
    const Size rows = ceil_div(image.y.output, max(bands, 1));
    return max(image.x.output == 1 ? round_up(rows, kChunkPixels / 2) : rows, 1);
}

/// The epilogue's operands that are as large as the result, each after a comma.
std::string residuals_of(KernelWriter& out, const IntegerConv& conv, const Value& result) {
    std::string list;
    for (const Expr& element : loads_in(conv.finish)) {
        list += element->source->count() == result.count() ? ", " + out.input(element->source) : "";
    }
    return list;
}

}  // namespace

Launches emit_integer_conv(const Node& node, Tuning tuning) {
    const IntegerConv& conv = *node.as<IntegerConv>();
    Value* result = node.result();
    const Image image(conv, result->shape());
    const Size filters = result->dim(-1);
    const Size channels = image.channels;
    const Size group_channels = floor_div(channels, conv.groups);
    const Size band_rows = choose_band_rows(conv, image, *result);
    const bool whole_quads = conv.run_bytes * conv.runs_in_row == group_channels * image.x.taps;
    const bool copied = conv.planar || conv.depthwise || conv.input->dtype() == DType::kI8 || !whole_quads ||
                        !image.y.is_unpadded() || !image.x.is_unpadded();

    const char* kind = conv.depthwise ? "conv.int8_depthwise" : "conv.int8";
    KernelWriter out(conv.taps.empty() ? "matmul.int8" : kind, tuning, "integer_conv.h");
    out.epilogue("epilogue", conv.finish, result->shape(), DType::kI32);
    const std::string rows = image.y.text(out);
    const std::string columns = image.x.text(out);
    out.line("const IntegerImage shape{{{}, {}, {}, {}}};", rows, columns, out.sizes({channels, filters, band_rows}),
             copied);
    const std::string weights =
        join(Values{conv.weights, conv.totals}, ", ", [&](Value* one) { return out.input(one); });
    const std::string input = out.input(conv.input);
    const std::string zero_point = out.input(conv.zero_point);
    const std::string operands = fmt::format("{}, *{}, {}, epilogue", input, zero_point, out.output(result));
    const i64 planes = conv.planar ? channels.value() : 1;
    Size blocks = 1;
    if (conv.depthwise) {
        out.line("integer_depthwise<{}>(task, begin, end, shape, {}, {});", planes, weights, operands);
    } else {
        const std::string residuals = residuals_of(out, conv, *result);
        blocks = floor_div(conv.totals->count(), conv.block_filters);
        out.line("integer_conv<{}, {}, {}>(task, begin, end, shape, {{{}, {}, {}, {}}}, {}{});", planes,
                 conv.block_filters, conv.pairs_fit, weights, conv.groups, conv.runs_in_row, conv.run_bytes, operands,
                 residuals);
    }
    const Size band_bytes = image.y.span(band_rows) * image.x.span(max(image.x.output, 1)) * channels;
    const Size overread = kOverreadBytes + (conv.depthwise ? channels * (kIntegerRun * image.x.stride) : 0);
    return {out.finish({.units = image.count * min(image.x.output, 1) * ceil_div(image.y.output, band_rows) * blocks,
                        .operations = result->count() * group_channels * (image.y.taps * image.x.taps * 2),
                        .scratch_bytes = copied ? band_bytes + overread : 0})};
}

Launches emit_value_range(const Node& node, Tuning tuning) {
    Value* source = node.as<ValueRange>()->source;
    KernelWriter out("value_range", tuning, "value_range.h");
    const std::string input = out.input(source);
    const std::string count = out.size(source->count());
    out.line("value_range(begin, end, {}, {}, {}, {});", input, count, ValueRange::kPiece, out.output(node.result()));
    return {out.finish({.units = node.result()->dim(0), .operations = source->count() * 2})};
}

}  // namespace ingot
