// Many small products, each with a right operand of its own: see kernels/matmul/small.h.
#include "backends/common/product.h"
#include "backends/cpu/block_product.h"

namespace ingot::cpu {
namespace {

constexpr i64 kSumsInUnit = 4096;
constexpr i64 kMostSmallRows = 64;
constexpr i64 kLargestSmallRight = 16'384;  // which stays in the cache while the rows go by

struct Small final : ProductOffer {
    Small(const Node& node, const Request& request) : ProductOffer(node, request, 1) {}

    void pack(Builder& /*builder*/) override {}

    Launches launches(const Node& node) const override {
        const i64 columns = node.result()->dim(-1).value();
        const DType dtype = left->dtype();
        const i64 each = rows.value() * columns;
        const i64 together = std::max<i64>(1, kSumsInUnit / std::max(each, depth.value()));
        const bool is_plain = finish == accumulator(dtype);
        CpuWriter out("matmul.small", Tuning::kTuned, "matmul/small.h");
        if (!is_plain) {
            write_destination(out, node, dtype, columns <= 4 ? EpilogueLanes::kDownColumns : EpilogueLanes::kAlongRows);
        }
        out.open("for (i64 unit = begin; unit < end; ++unit) {");
        out.line("const i64 first = unit * {0}, last = min(first + {0}, {1});", together, out.size(batches));
        out.line("{}* const sums = {};", dtype,
                 is_plain ? fmt::format("{} + first * {}", out.output(node.result()), each)
                          : fmt::format("static_cast<{}*>(task.scratch)", dtype));
        out.open("for (i64 batch = first; batch < last; ++batch) {");
        out.name_index(0, "batch");
        out.call(fmt::format("multiply_small<{}, {}, {}>", rows, depth, columns),
                 {address_in(out, left, left_offset), out.size(row_stride),
                  address_in(out, weights.data, weights_offset), fmt::format("sums + (batch - first) * {}", each)});
        out.close();
        if (!is_plain) {
            out.line("destination.write({{sums, {1}, first * {0}, (last - first) * {0}, 0, {1}}});", rows, columns);
        }
        out.close();
        // The epilogue reads whole vectors.
        return {out.finish({.units = ceil_div(batches, together),
                            .operations = node.result()->count() * depth * 2,
                            .scratch_bytes = is_plain ? 0 : ((together * each) + kPanelWidth) * byte_width(dtype)})};
    }
};

Answer offer_small(const Node& node, const Request& request) {
    if (const char* reason = why_not_packed(node, true)) {
        return reason;
    }
    Small offer(node, request);
    const Size& columns = node.result()->dim(-1);
    if (offer.batches == 1 || !constants_of(Shape{offer.rows, offer.depth, columns}) ||
        offer.rows.value() > kMostSmallRows || offer.depth.value() * columns.value() > kLargestSmallRight) {
        return "it is for batches of small matrices of fixed sizes";
    }
    // Only panels can be narrow.
    if (constant_of(offer.weights.data) != nullptr && request.weights != "f32" && columns.value() >= kPanelWidth) {
        return "its weights would not be narrowed";
    }
    constexpr double kSlowerThanTiles = 1.15;
    offer.cost.multiply_adds = kSlowerThanTiles * estimate(offer.batches * offer.rows * offer.depth *
                                                           (columns == 1 ? 2 : round_up(columns, 8)));
    return offer;
}

}  // namespace

Methods small_methods() { return {{"matmul.small", "matmul", offer_small, true}}; }

}  // namespace ingot::cpu
