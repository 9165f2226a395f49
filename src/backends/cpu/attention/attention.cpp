#include "ir/operations/attention.h"

#include "backends/common/attention.h"
#include "backends/cpu/cpu_writer.h"
#include "backends/cpu/score_bounds.h"
#include "contract/panels.h"
#include "ir/operations/state.h"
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
    const Exprs masks = scalar_parts_of(score);
    for (i64 number = 0; number < length(masks); ++number) {
        open_for_score(out, fmt::format("const auto mask{} = [=](", number));
        out.line("return {};", out.expression(masks[number]));
        out.close("};");
    }
    open_for_score(out, "const auto score = [=](auto lanes, Floats products, ");
    out.use_lanes(Attention::kQuery);
    out.name_accumulator(DType::kF32, "products");
    for (i64 number = 0; number < length(masks); ++number) {
        out.line("const auto lanes{0} = lane_by_lane<{1}>(lanes, query, key, mask{0});", number, masks[number].dtype());
        out.name_vector(masks[number], fmt::format("lanes{}", number));
    }
    out.line("return {};", out.expression(score));
    out.close("};");
    out.line("const auto adjust = [=](const ScoreBlock& block) {{ adjust_block(score, block); }};");
    out.line("scoring.adjust = Scoring::Adjust(&adjust);");
}

void write_bound(CpuWriter& out, const Expr& score) {
    out.open("const auto bound = [=](const ScorePatch& patch, Interval products) {");
    out.line("return {};", write_score_bounds(out, score));
    out.close("};");
    out.line("scoring.bound = Scoring::Bound(&bound);");
    out.line("scoring.masks_each_query = {};", uses_index(score, Attention::kQuery));
}

void write_drops(CpuWriter& out, const Expr& drops) {
    out.open("const auto drops = [=](i64 query, float weight) {");
    out.name_index(Attention::kQuery, "query");
    out.name_accumulator(DType::kF32, "weight");
    out.line("return {};", out.expression(drops));
    out.close("};");
    out.line("scoring.drops = Scoring::Drops(&drops);");
}

void write_scoring(CpuWriter& out, const Attention& attention) {
    out.line("Scoring scoring;");
    if (attention.score != accumulator(DType::kF32)) {
        write_adjust(out, attention.score);
    }
    if (uses_index(attention.score, Attention::kKey) &&
        !provably_at_most(attention.key_count, host::kAttentionKeyBlock)) {
        write_bound(out, attention.score);
    }
    if (attention.drops != holds(0)) {
        write_drops(out, attention.drops);
    }
}

struct Blockwise final : AttentionOffer {
    Precision precision = Precision::kFloat32;

    using AttentionOffer::AttentionOffer;

    /// Reads a cache of float16 where it lies.
    void look_through_widening() {
        const auto* keys = attention.key->source->made_by<FromHalves>();
        const auto* values = attention.value->source->made_by<FromHalves>();
        if (keys != nullptr && values != nullptr) {
            attention.key = load(keys->bits, attention.key->arguments);
            attention.value = load(values->bits, attention.value->arguments);
        }
    }

    bool in_halves() const { return attention.key.dtype() == DType::kU16; }

    /// Few queries would not repay the rounding of the keys.
    std::string rounded_text(CpuWriter& out) const {
        constexpr i64 kFewestQueries = 24;
        if (precision == Precision::kFloat32) {
            return "nullptr";
        }
        out.include("attention/rounded.h");
        out.link("attention/rounded.cpp");
        out.multiplies_in("int16");
        std::string products = "&kShortAttention";
        if (precision == Precision::kBfloat16) {
            out.link("attention/matrix_unit.cpp");
            out.multiplies_in("int16/bfloat16", kMatrixUnit);
            products = "bfloat_attention(task.features)";
        }
        return fmt::format("{} >= {} ? {} : nullptr", out.size(attention.query_count), kFewestQueries, products);
    }

    bool gains_by_rounding() const {
        const auto suits = [&](const Expr& element, const Size& length) {
            return matrices_of(element, Attention::kKey).column_stride == 1 && provably_at_most(32, length) &&
                   provably_at_most(length, kShortStretch);
        };
        return suits(attention.key, attention.depth) && suits(attention.value, attention.width) &&
               attention.query_count != 1 && !in_halves();
    }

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
                             {"hides", attention.hides ? "true" : "false"},
                             {"rounded", rounded_text(out)},
                             {"features", "task.features"},
                             {"in_halves", in_halves() ? "true" : "false"}}));
    }

    /// How many neighbouring heads share their keys, values and scoring, and are one unit of work if each has one
    /// query.
    i64 sharer_count() const {
        constexpr i64 kMostSharers = 8;
        const i64 heads = attention.heads.empty() ? 1 : attention.heads.back().constant().value_or(1);
        if (heads < 4 || less(1, attention.query_count) == 1 || attention.drops != holds(0) ||
            uses_index(attention.score, last_head()) ||
            matrices_of(attention.key, Attention::kKey).column_stride != 1 ||
            !stride_between_heads(address_of(attention.query).offset) || !stride_between_heads(attention.position)) {
            return 1;
        }
        const auto are_shared_by = [&](i64 count, const Expr& element) {
            const auto address_in = [&](i64 member) {
                const Size head = Size::index(last_head(), heads / count) * count + member;
                return substitute(address_of(element).offset, [&](const Atom& atom) {
                    return atom.kind == Atom::Kind::kIndex && atom.id == last_head() ? std::optional(head)
                                                                                     : std::nullopt;
                });
            };
            return std::ranges::all_of(axes_from(1, count),
                                       [&](i64 member) { return address_in(member) == address_in(0); });
        };
        i64 count = std::min(heads / 2, kMostSharers);
        while (heads % count != 0 || !are_shared_by(count, attention.key) || !are_shared_by(count, attention.value)) {
            --count;
        }
        return count;
    }

    i64 last_head() const { return Attention::kFirstHeadAxis + length(attention.heads) - 1; }

    std::optional<Size> stride_between_heads(const Size& address) const {
        const std::optional<Size> stride = stride_along(address, last_head());
        return stride && !stride->has_index() ? stride : std::nullopt;
    }

    void write_sharers(CpuWriter& out, i64 count) const {
        out.link("attention/shared_keys.cpp");
        out.open("if (problem.query_count == 1) {");
        out.line("attend_together(problem, scoring, {}, static_cast<float*>(task.scratch));",
                 out.fields({{"count", count},
                             {"query_stride", *stride_between_heads(address_of(attention.query).offset)},
                             {"output_stride", *stride_between_heads(attention.position)}}));
        out.line("++unit;\ncontinue;");
        out.close();
    }

    Launches launches(const Node& node) const override {
        const Size blocks = ceil_div(attention.query_count, host::kAttentionQueryBlock);
        const i64 sharers = sharer_count();
        const Size is_lone = equal(attention.query_count, 1);
        Size scratch = host::attention_scratch_floats(attention.depth, attention.width, attention.query_count,
                                                      attention.key_count);
        CpuWriter out("attention.blockwise", Tuning::kTuned, "attention/attention.h");
        out.link("attention/attention.cpp");
        out.open("for (i64 unit = begin; unit < end;) {");
        out.line("const i64 head = natural_div(unit, {}) * ({});", out.size(blocks),
                 out.size(select(is_lone, sharers, 1)));
        name_head_indices(out, attention.heads);
        write_head(out, node);
        write_scoring(out, attention);
        if (sharers > 1) {
            write_sharers(out, sharers);
            scratch = max(scratch, is_lone * host::sharers_scratch_floats(attention.depth, attention.key_count));
        }
        out.call("unit += attend", {"problem, scoring", fmt::format("unit - head * ({})", out.size(blocks)),
                                    "end - unit, static_cast<float*>(task.scratch), scratch_holds(task, head)"});
        out.close();
        const Size units = product(attention.heads) * blocks;
        return {out.finish({.units = select(is_lone, floor_div(units, sharers), units),
                            .operations = scores() * (2 * (attention.depth + attention.width) + kOperationsPerWeight),
                            .scratch_bytes = scratch * 4})};
    }
};

Answer offer_blockwise(const Node& node, const Request& request) {
    if (const char* reason = why_not_blockwise(*node.as<Attention>())) {
        return reason;
    }
    Blockwise offer(node);
    offer.look_through_widening();
    if (is_for_processors(request.precision) && offer.gains_by_rounding()) {
        offer.precision = request.precedes_suppression ? Precision::kInt16 : request.precision;
    }
    return offer;
}

}  // namespace

Methods attention_methods() { return {{"attention.blockwise", "attention", offer_blockwise, true}}; }

}  // namespace ingot::cpu
