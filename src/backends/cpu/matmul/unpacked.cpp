// A few rows times a wide matrix that is known only at run time: see kernels/matmul/unpacked.h.
#include "backends/common/product.h"
#include "backends/cpu/block_product.h"
#include "ir/graph/views.h"

namespace ingot::cpu {
namespace {

constexpr i64 kMostUnpackedRows = 12;
constexpr i64 kCachedSumBytes = 16'384;

struct Unpacked final : ProductOffer {
    Unpacked(const Node& node, const Request& request) : ProductOffer(node, request, 1) {}

    void pack(Builder& /*builder*/) override {}

    Launches launches(const Node& node) const override {
        const DType dtype = left->dtype();
        const Size& columns = node.result()->dim(-1);
        // Long pieces of a row stream best, but two threads should each get one.
        const i64 widest = kCachedSumBytes / byte_width(dtype) / rows.value() / kGroupWidth * kGroupWidth;
        const Size span = clamp(round_up(ceil_div(columns, batches == 1 ? 2 : 1), kGroupWidth), kGroupWidth, widest);
        const Size spans = ceil_div(columns, span);
        CpuWriter out("matmul.unpacked", Tuning::kTuned, "matmul/unpacked.h");
        write_destination(out, node, dtype);
        out.open("for (i64 unit = begin; unit < end; ++unit) {");
        out.line("const i64 batch = natural_div(unit, {0}), column = (unit - batch * {0}) * {1};", out.size(spans),
                 out.size(span));
        out.name_index(0, "batch");
        const std::string width = out.size(span);
        out.line(
            "const Patch<{0}> patch{{static_cast<{0}*>(task.scratch), {1}, batch * {2}, {2}, column, min({1}, {3} - "
            "column)}};",
            dtype, width, rows, out.size(columns));
        out.call(
            fmt::format("multiply_unpacked<{}>", rows),
            {address_in(out, left, left_offset), out.size(row_stride),
             address_in(out, weights.data, weights_offset) + " + column", out.size(columns), out.size(depth), "patch"});
        out.line("destination.write(patch);");
        out.close();
        return {out.finish({.units = batches * spans,
                            .operations = node.result()->count() * depth * 2,
                            .scratch_bytes = kCachedSumBytes})};
    }
};

Answer offer_unpacked(const Node& node, const Request& request) {
    if (const char* reason = why_not_packed(node, true)) {
        return reason;
    }
    Unpacked offer(node, request);
    const Size& columns = node.result()->dim(-1);
    const View right = view_of(offer.weights.data);
    if (offer.rows.constant().value_or(kLargestExtent) > kMostUnpackedRows || estimate(columns) < kGroupWidth ||
        constant_of(without_reshapes(right.base)) != nullptr || right.strides.back() != 1) {
        return "it is for a few rows times long rows that are not constant";
    }
    constexpr double kSlowerThanTiles = 1.6;
    offer.cost.multiply_adds =
        kSlowerThanTiles * estimate(offer.batches * offer.rows * offer.depth * round_up(columns, 8));
    return offer;
}

}  // namespace

Methods unpacked_methods() { return {{"matmul.unpacked", "matmul", offer_unpacked, true}}; }

}  // namespace ingot::cpu
