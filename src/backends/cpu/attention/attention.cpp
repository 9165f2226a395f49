#include "ir/operations/attention.h"

#include "backends/common/attention.h"
#include "backends/cpu/cpu_writer.h"
#include "kernels/attention/attention.h"

namespace ingot::cpu {
namespace {

constexpr i64 kOperationsPerWeight = 16;

void name_head_indices(CpuWriter& out, const Shape& heads) {
    out.name_index(kRowIndex, "head");
    const Shape at = delinearize(Size::index(kRowIndex, product(heads)), heads);
    for (i64 axis = 0; axis < length(heads); ++axis) {
        out.line("const i64 head{} = {};", axis, out.size(at[axis]));
        out.name_index(Attention::kFirstHeadAxis + axis, fmt::format("head{}", axis));
    }
}

void write_adjust(CpuWriter& out, const Expr& score) {
    out.hoist(score);
    out.open("const auto adjust = [=](auto lanes, i64 query, i64 key, Floats products) INGOT_INLINE_LAMBDA {");
    out.name_index(Attention::kQuery, "query");
    out.name_index(Attention::kKey, "key");
    out.use_lanes(Attention::kQuery);
    out.name_accumulator(DType::kF32, "products");
    out.line("return {};", out.expression(score));
    out.close("};");
}

void write_drops(CpuWriter& out, const Expr& drops) {
    out.open("const auto drops = [=](i64 query, float weight) INGOT_INLINE_LAMBDA {");
    out.name_index(Attention::kQuery, "query");
    out.name_accumulator(DType::kF32, "weight");
    out.line("return {};", out.expression(drops));
    out.close("};");
}

struct Blockwise final : AttentionOffer {
    using AttentionOffer::AttentionOffer;

    void write_head(CpuWriter& out, const Node& node) const {
        const auto matrix = [&](const Expr& element, Attention::Index row) {
            const Attention::Matrices matrices = matrices_of(element, row);
            const std::string base = out.input(element->source);
            return out.fields({{"data", base + " + " + out.size(matrices.offset)},
                               {"row_stride", matrices.row_stride},
                               {"column_stride", matrices.column_stride}});
        };
        const std::string result = out.output(node.result());
        out.line("const AttentionHead problem{};",
                 out.fields({{"queries", matrix(attention.query, Attention::kQuery)},
                             {"keys", matrix(attention.key, Attention::kKey)},
                             {"values", matrix(attention.value, Attention::kKey)},
                             {"output", result + " + " + out.size(output().offset)},
                             {"output_stride", output().row_stride},
                             {"query_count", attention.query_count},
                             {"key_count", attention.key_count},
                             {"depth", attention.depth},
                             {"width", attention.width},
                             {"scale", out.expression(literal(DType::kF32, attention.scale))},
                             {"hides_values", attention.hides_values ? "true" : "false"}}));
    }

    Launches launches(const Node& node) const override {
        const Size blocks = ceil_div(attention.query_count, host::kAttentionQueryBlock);
        CpuWriter out("attention.blockwise", Tuning::kTuned, "attention/attention.h");
        out.link("attention/attention.cpp");
        out.open("for (i64 unit = begin; unit < end; ++unit) {");
        out.line("const i64 head = natural_div(unit, {});", out.size(blocks));
        name_head_indices(out, attention.heads);
        write_head(out, node);
        write_adjust(out, attention.score);
        write_drops(out, attention.drops);
        out.line("attend(problem, scoring_of(adjust, drops), unit - head * ({}), static_cast<float*>(task.scratch));",
                 out.size(blocks));
        out.close();
        return {out.finish(
            {.units = product(attention.heads) * blocks,
             .operations = scores() * (2 * (attention.depth + attention.width) + kOperationsPerWeight),
             .scratch_bytes =
                 host::attention_scratch_floats(attention.depth, attention.width, attention.key_count) * 4})};
    }
};

Answer offer_blockwise(const Node& node, const Request& /*request*/) {
    const char* reason = why_not_blockwise(*node.as<Attention>());
    return reason != nullptr ? Answer(reason) : Blockwise(node);
}

}  // namespace

Methods attention_methods() { return {{"attention.blockwise", "attention", offer_blockwise, true}}; }

}  // namespace ingot::cpu
