#include "ir/operations/attention.h"

#include "backends/common/attention.h"
#include "backends/gpu/gpu_writer.h"
#include "kernels/gpu/attention_constants.h"

namespace ingot::gpu {
namespace {

void write_matrix(GpuWriter& out, const char* name, const Expr& element, Attention::Index row, const Size& rows,
                  const Size& columns) {
    const Attention::Matrices matrices = AttentionOffer::matrices_of(element, row);
    const std::vector<std::string> fields{
        out.input(element->source) + " + ", out.size(matrices.offset), out.size(matrices.row_stride),
        out.size(matrices.column_stride),   out.narrowed(rows),        out.narrowed(columns)};
    out.line("const Matrix {} = {{{}{}}};", name, fields[0], join(std::span(fields).subspan(1)));
}

struct Blockwise final : AttentionOffer {
    using AttentionOffer::AttentionOffer;
    Launches launches(const Node& node) const override;
};

Launches Blockwise::launches(const Node& node) const {
    const Shape grid =
        joined({attention.heads, {ceil_div(attention.query_count, kQueries), ceil_div(attention.width, kWidth)}});

    GpuWriter out("attention.blockwise", kQueries * kTeam, "attention.h");
    out.line("GPU_SHARED AttentionMemory memory;");
    const Shape at = delinearize(out.define_index(kBlockIndex, product(grid), "block", "block_x()"), grid);
    for (i64 axis = 0; axis < length(attention.heads); ++axis) {
        out.define_index(Attention::kFirstHeadAxis + axis, grid[axis], fmt::format("head{}", axis), out.size(at[axis]));
    }
    write_matrix(out, "queries", attention.query, Attention::kQuery, attention.query_count, attention.depth);
    write_matrix(out, "keys", attention.key, Attention::kKey, attention.key_count, attention.depth);
    write_matrix(out, "values", attention.value, Attention::kKey, attention.key_count, attention.width);
    out.line("const i32 first_query = {};", out.size(at[at.size() - 2] * kQueries));
    out.line("const i32 first_column = {};", out.size(at.back() * kWidth));
    out.line("const i32 query = first_query + thread_index() / kTeam;");
    const Size query = out.name_index(Attention::kQuery, attention.query_count, "query");

    out.line("Attended attended = nothing_attended();");
    out.open("for (i32 first_key = 0; first_key < keys.rows; first_key += kKeys) {");
    out.line("float scores[kKeysEach];");
    out.line("score_keys(&queries, &keys, first_query, first_key, {}, &memory, scores);",
             out.expression(literal(DType::kF32, attention.scale)));
    out.open("GPU_UNROLL for (i32 number = 0; number < kKeysEach; ++number) {");
    out.line("const i32 key = first_key + thread_index() % kTeam + number * kTeam;");
    out.name_index(Attention::kKey, attention.key_count, "key");
    out.line("const float product = scores[number];\nscores[number] = -GPU_INFINITY;");
    out.open("if (query < queries.rows && key < keys.rows) {");
    out.name_accumulator(DType::kF32, "product");
    out.line("scores[number] = {};", out.expression(attention.score));
    out.close();
    out.close();
    out.line("add_values(&values, {:d}, first_key, first_column, scores, &memory, &attended);", attention.hides);
    out.close();

    out.open("if (query < queries.rows) {");
    out.name_accumulator(DType::kF32, "sample_weight(&attended)");
    const std::string dropped = out.expression(attention.drops) + (attention.hides ? " || is_blind" : "");
    if (attention.hides) {
        out.line("u8 is_blind = attended.total == 0;");
        out.open("for (i32 key = 0; is_blind && key < keys.rows; ++key) {");
        out.name_index(Attention::kKey, attention.key_count, "key");
        out.line("is_blind = {} == -GPU_INFINITY;",
                 out.expression(substitute_accumulator(attention.score, literal(DType::kF32, 0))));
        out.close();
    }
    const std::string position = out.size(output().offset + query * output().row_stride);
    out.line("save_attended(&attended, &values, {:d}, first_column, {}, {} + {});", attention.hides, dropped,
             out.output(node.result()), position);
    out.close();
    out.take_all_registers();
    return {out.finish(product(grid), scores() * 2 * (attention.depth + attention.width))};
}

Answer offer_blockwise(const Node& node, const Request& /*request*/) {
    const Blockwise offer(node);
    const char* reason = why_not_blockwise(offer.attention);
    reason = reason != nullptr ? reason : objection_to(node, [&] { return offer.launches(node); });
    return reason != nullptr ? Answer(reason) : offer;
}

}  // namespace

Methods attention_methods() { return {{"attention.blockwise", "attention", offer_blockwise, true}}; }

}  // namespace ingot::gpu
