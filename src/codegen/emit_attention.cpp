#include "codegen/emitters.h"
#include "ir/attention.h"
#include "kernels/attention_geometry.h"

namespace ingot {
namespace {

constexpr i64 kOperationsPerWeight = 16;

void name_head_indices(KernelWriter& out, const Shape& heads) {
    out.name_index(kRowIndex, "head");
    const Shape at = delinearize(Size::index(kRowIndex, product(heads)), heads);
    for (i64 axis = 0; axis < length(heads); ++axis) {
        out.line("const i64 head{} = {};", axis, out.size(at[axis]));
        out.name_index(Attention::kFirstHeadAxis + axis, fmt::format("head{}", axis));
    }
}

void write_head(KernelWriter& out, const Node& node, const Attention& attention) {
    const auto matrix = [&](const Attention::Matrices& matrices) {
        const std::string base = out.input(matrices.base);
        return fmt::format("{{{} + {}}}", base,
                           out.sizes({matrices.offset, matrices.row_stride, matrices.column_stride}));
    };
    const std::string matrices = join(std::vector{attention.queries, attention.keys, attention.values}, ", ", matrix);
    const std::string output = out.output(node.result());
    const std::string sizes = out.sizes({attention.output.offset, attention.output.row_stride, attention.query_count,
                                         attention.key_count, attention.depth, attention.width});
    out.line("const AttentionHead problem{{{}, {} + {}, {}, {}}};", matrices, output, sizes,
             out.expression(literal(DType::kF32, attention.scale)), attention.hides_values);
}

void write_adjust(KernelWriter& out, const Expr& score) {
    out.hoist(score);
    out.open("const auto adjust = [=](auto lanes, i64 query, i64 key, Floats products) INGOT_INLINE_LAMBDA {");
    out.name_index(Attention::kQuery, "query");
    out.name_index(Attention::kKey, "key");
    out.use_lanes(Attention::kQuery);
    out.name_accumulator(DType::kF32, "products");
    out.line("return {};", out.expression(score));
    out.close("};");
}

void write_drops(KernelWriter& out, const Expr& drops) {
    out.open("const auto drops = [=](i64 query, float weight) INGOT_INLINE_LAMBDA {");
    out.name_index(Attention::kQuery, "query");
    out.name_accumulator(DType::kF32, "weight");
    out.line("return {};", out.expression(drops));
    out.close("};");
}

/// Enough for a tile of queries, or for one query and its whole row of scores.
Size scratch_floats(const Attention& attention) {
    const Size depth = attention_rows_for(attention.depth);
    return max((depth + attention_rows_for(attention.width) + kAttentionKeyBlock) * kAttentionQueryBlock,
               depth + attention.key_count);
}

}  // namespace

Launches emit_attention(const Node& node, Tuning /*tuning*/) {
    const Attention& attention = *node.as<Attention>();
    const Size blocks = ceil_div(attention.query_count, kAttentionQueryBlock);
    KernelWriter out("attention.blockwise", Tuning::kTuned, "attention.h");
    out.link("attention.cpp");
    out.open("for (i64 unit = begin; unit < end; ++unit) {");
    out.line("const i64 head = natural_div(unit, {});", out.size(blocks));
    name_head_indices(out, attention.heads);
    write_head(out, node, attention);
    write_adjust(out, attention.score);
    write_drops(out, attention.drops);
    out.line("attend(problem, scoring_of(adjust, drops), unit - head * ({}), static_cast<float*>(task.scratch));",
             out.size(blocks));
    out.close();
    const Size scores = product(attention.heads) * attention.query_count * attention.key_count;
    return {out.finish({.units = product(attention.heads) * blocks,
                        .operations = scores * (2 * (attention.depth + attention.width) + kOperationsPerWeight),
                        .scratch_bytes = scratch_floats(attention) * byte_width(DType::kF32)})};
}

}  // namespace ingot
