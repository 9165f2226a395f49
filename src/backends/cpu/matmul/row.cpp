// One row times constant weights that stay in the cache: see kernels/matmul/row.h.
#include "kernels/matmul/row.h"

#include "backends/common/product.h"
#include "backends/cpu/block_product.h"
#include "kernels/matmul/product.h"

namespace ingot::cpu {
namespace {

constexpr i64 kMostWidenedWeights = 1 << 13;  // of those that the model may have in fewer bits

struct Row final : ProductOffer {
    using ProductOffer::ProductOffer;

    Launches launches(const Node& node) const override {
        const Size& columns = node.result()->dim(-1);
        CpuWriter out("matmul.row", Tuning::kTuned, "matmul/row.h");
        out.epilogue("finish", finish, node.result()->shape());
        const std::string base = out.input(left);
        out.call(fmt::format("multiply_row<{}, {}>", depth, columns),
                 {base + " + " + out.offset_in(left, left_offset), out.input(weights.data), out.output(node.result()),
                  "finish, begin, end"});
        return {out.finish({.units = ceil_div(columns, host::kRowUnitColumns), .operations = columns * depth * 2})};
    }
};

Answer offer_row(const Node& node, const Request& request) {
    if (const char* reason = why_not_packed(node)) {
        return reason;
    }
    Row offer(node, request);
    const Size count = offer.depth * round_up(node.result()->dim(-1), kPanelWidth);
    if (offer.batches * offer.rows != 1 || constant_of(without_reshapes(offer.weights.data)) == nullptr ||
        !count.is_constant() || count.value() > host::kMostCachedWeights) {
        return "it is for one row and a small constant matrix";
    }
    if (request.weights != "f32" && (request.weights != kLossless || count.value() > kMostWidenedWeights)) {
        return "its weights would not be narrowed";
    }
    offer.weights.format = "f32";
    offer.cost = product_cost(1, estimate(count));
    return offer;
}

}  // namespace

Methods row_methods() { return {{"matmul.row", "matmul", offer_row, true}}; }

}  // namespace ingot::cpu
