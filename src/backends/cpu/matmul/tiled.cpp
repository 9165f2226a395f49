#include "backends/common/product.h"
#include "backends/cpu/block_product.h"
#include "kernels/matmul/product.h"

namespace ingot::cpu {
namespace {

struct Tiled final : ProductOffer {
    using ProductOffer::ProductOffer;

    Launches launches(const Node& node) const override {
        const Size& columns = node.result()->dim(-1);
        const Blocks blocks = blocks_of_floats(rows, depth, columns, block_percent);
        CpuWriter out(with_format("matmul.tiled", weights), Tuning::kTuned, "matmul/matrix.h");
        out.link("matmul/matrix.cpp");
        write_destination(out, node);
        out.open(fmt::format("for_each_batch(begin, end, {}, [&](i64 batch, i64 first, i64 last) {{",
                             out.size(blocks.units())));
        out.name_index(0, "batch");
        const std::string base = out.input(left);
        out.line("const Product product{};", out.fields({{"left", base + " + " + out.offset_in(left, left_offset)},
                                                         {"row_stride", row_stride},
                                                         {"rows", rows},
                                                         {"depth", depth},
                                                         {"columns", columns},
                                                         {"weights", weights_text(out, weights, weights_offset)},
                                                         {"partition", blocks.text(out)}}));
        out.line("multiply(product, destination.from(batch * product.rows, 0), task, first, last);");
        out.close("});");
        return {out.finish({.units = batches * blocks.units(),
                            .operations = node.result()->count() * depth * 2,
                            .scratch_bytes = host::kBlockScratchBytes})};
    }
};

Answer offer_tiled(const Node& node, const Request& request) {
    if (const char* reason = why_not_packed(node)) {
        return reason;
    }
    Tiled offer(node, request);
    offer.cost = product_cost(estimate(offer.batches * offer.rows),
                              estimate(offer.depth * round_up(node.result()->dim(-1), kPanelWidth)));
    return offer;
}

}  // namespace

Methods tiled_methods() { return {{"matmul.tiled", "matmul", offer_tiled, true}}; }

}  // namespace ingot::cpu
