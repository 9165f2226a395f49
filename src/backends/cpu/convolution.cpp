#include "backends/cpu/convolution.h"

#include <algorithm>

#include "kernels/conv/direct.h"

namespace ingot::cpu {

void PoolingOffer::visit(FieldVisitor& visit) {
    ConvOffer::visit(visit);
    if (before_pooling) {
        visit("before_pooling", before_pooling);
    }
}

bool PoolingOffer::take_on(const Node& own, const Node& user) {
    const auto* pool = user.as<Reduce>();
    if (pool == nullptr || own.result()->rank() != 4 || user.result()->rank() != 4 || !leaves_the_cache(own) ||
        (pool->reduction != Reduction::kMax && pool->reduction != Reduction::kSum) || pool->extents != Shape{2, 2} ||
        own.result()->dtype() != DType::kF32 || pool->finish.dtype() != DType::kF32 ||
        !is_vectorizable(pool->finish, 3) || conv.groups > 1 || conv.y.dilation * conv.x.dilation > 1) {
        return false;
    }
    const Shape& shape = user.result()->shape();
    const Shape at = indices_of(joined({shape, pool->extents}));
    const bool is_plain = pool->body == load(own.result(), Shape{at[0], at[1] * 2 + at[4], at[2] * 2 + at[5], at[3]}) &&
                          shape[0] == conv.images && shape[3] == conv.filters;
    const auto reads_unpooled = [&](const Expr& element) { return element->source == own.result(); };
    if (!is_plain || uses_index(finish, 0) || uses_index(finish, 1) || uses_index(finish, 2) ||
        std::ranges::any_of(loads_in(pool->finish), reads_unpooled)) {
        return false;
    }
    before_pooling = std::exchange(finish, pool->finish);
    adds = pool->reduction == Reduction::kSum;
    conv.y.output = shape[1] * 2;
    conv.x.output = shape[2] * 2;
    return true;
}

std::vector<CpuWriter::Field> PoolingOffer::write_pooling(CpuWriter& out) const {
    if (!before_pooling) {
        return {};
    }
    const Shape shape{conv.images, conv.y.output, conv.x.output, conv.filters};
    const std::string before = write_epilogue(out, "unpooled", before_pooling, shape, DType::kF32);
    out.line("const Pooling pooling{};", out.fields({{"before", before}, {"adds", adds ? "true" : "false"}}));
    return {{"pooling", "&pooling"}};
}

Strips Strips::of(const Geometry& conv, const Size& most_pixels) {
    const Size height = clamp(floor_div(most_pixels, max(conv.x.output, 1)), 1, max(conv.y.output, 1));
    return {.bands = even_blocks(conv.y.output, height),
            .pieces = ceil_div(conv.x.output, most_pixels),
            .height = height,
            .width = clamp(conv.x.output, 1, most_pixels)};
}

std::pair<Strips, Size> strips_of_floats(const Geometry& conv, i64 block_percent, bool tall) {
    const auto floats_per_row = static_cast<double>(conv.channels * conv.y.stride * conv.x.stride);
    const auto [most, span] =
        block_shape(conv.pixels(), floats_per_row, conv.taps() * conv.channels, conv.filters, block_percent);
    // Taller blocks copy less input twice.
    return {Strips::of(conv, tall || (most == kSmallBlockRows && conv.taps() > 1) ? kMostBlockRows : most), span};
}

double estimated_tiles(const Geometry& conv, i64 side, const std::function<Size(const Axis<Size>&)>& exactly) {
    // A size that is not known is more likely to be large than small, and wastes half a tile on average.
    const auto along = [&](const Axis<Size>& axis) {
        return axis.output.is_constant() ? estimate(exactly(axis))
                                         : (2 * estimate(axis.output) / static_cast<double>(side)) + 0.5;
    };
    const double guessed_images = conv.y.output.is_constant() ? std::min(estimate(conv.images), 4.0) : 1;
    return (conv.images.is_constant() ? estimate(conv.images) : guessed_images) * along(conv.y) * along(conv.x);
}

Cost direct_cost(const Geometry& conv, double share) {
    const double columns = estimate(round_up(conv.filters, kPanelWidth) * conv.groups);
    return product_cost(estimated_tiles(conv) * share, columns * static_cast<double>(conv.taps() * conv.channels));
}

Cost staging_cost(const Geometry& conv) {
    return {.vector_operations = estimated_tiles(conv) * static_cast<double>(conv.channels * conv.groups) / 4};
}

std::string axis_text(CpuWriter& out, const Axis<Size>& axis) {
    return out.fields({{"input", axis.input},
                       {"output", axis.output},
                       {"taps", axis.taps},
                       {"stride", axis.stride},
                       {"dilation", axis.dilation},
                       {"pad", axis.pad}});
}

void write_convolution(CpuWriter& out, const Geometry& conv, const Blocks& blocks,
                       const std::vector<CpuWriter::Field>& more, const std::string& name) {
    const DType dtype = conv.parts[0].view.base->dtype();
    const std::string type = is_float(dtype) ? to_string(dtype) : "u8";
    const std::string parts = join(conv.parts, ",\n", [&](const Geometry::Part& part) {
        const std::string base = out.input(part.view.base);
        const Shape& strides = part.view.strides;
        return out.fields(
            {{"data", fmt::format("(const {}*){} + {}", type, base, out.offset_in(part.view.base, part.view.offset))},
             {"channels", part.channels},
             {"image_stride", strides[0]},
             {"row_stride", strides[1]},
             {"pixel_stride", strides[2]},
             {"channel_stride", strides[3]}});
    });
    out.line("const ImagePart<{}> {}_parts[] = {{\n{}\n}};", type, name, parts);
    std::vector<CpuWriter::Field> fields{{"parts", name + "_parts"},     {"part_count", length(conv.parts)},
                                         {"images", conv.images},        {"y", axis_text(out, conv.y)},
                                         {"x", axis_text(out, conv.x)},  {"channels", conv.channels},
                                         {"filters", conv.filters},      {"groups", conv.groups},
                                         {"partition", blocks.text(out)}};
    fields.insert(fields.end(), more.begin(), more.end());
    out.line("const Convolution<{}> {}{};", type, name, out.fields(fields));
    out.link("conv/staging.cpp");
}

Work work_of(const Geometry& conv, const Blocks& blocks, const Size& scratch_bytes,
             const Size& multiply_adds_each_pixel) {
    return {.units = blocks.units() * conv.groups * less(0, conv.pixels()),
            .operations = conv.pixels() * multiply_adds_each_pixel * 2,
            .scratch_bytes = scratch_bytes + host::kBlockScratchBytes};
}

Size staged_bytes(const Geometry& conv, const Strips& strips, bool planar, bool pools) {
    const i64 side = pools ? 2 : 1;
    const Size copy = (conv.y.reach(strips.height * side) * conv.x.reach(strips.width * side) * conv.channels) +
                      (pools ? host::kUnpooledFloats : 0);
    return (copy * byte_width(conv.parts[0].view.base->dtype())) + kQuadBytes +  // bytes are read in quads
           host::run_table_bytes((planar ? conv.channels : 1) * conv.taps());
}

Work write_direct(CpuWriter& out, const Geometry& conv, const std::string& weights, const Blocks& blocks,
                  const std::optional<Strips>& strips, bool planar, const std::vector<CpuWriter::Field>& more,
                  bool pools) {
    out.link("conv/direct.cpp");
    write_convolution(out, conv, blocks, more);
    const Size scratch_bytes = strips ? staged_bytes(conv, *strips, planar, pools) : host::run_table_bytes(conv.taps());
    if (strips) {
        out.line("convolve_{}(conv, {}, {}, {}, destination, task, begin, end);", pools ? "pooled" : "staged", weights,
                 strips->text(out), planar);
    } else {
        out.line("convolve_in_place(conv, {}, destination, task, begin, end);", weights);
    }
    return work_of(conv, blocks, scratch_bytes, conv.groups * conv.filters * conv.taps() * conv.channels);
}

}  // namespace ingot::cpu
