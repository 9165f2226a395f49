// Reductions: a sweep over the result, with loops over the terms inside. The lanes hold neighbouring results or
// neighbouring terms, whichever is cheaper.
#include <algorithm>

#include "backends/cpu/sweep.h"
#include "ir/graph/views.h"
#include "ir/operations/basic.h"

namespace ingot::cpu {
namespace {

constexpr double kFewestTerms = 4096;  // terms
constexpr double kWorthChains = 16'384;
constexpr i64 kCheapTerm = 8;  // operations; a dearer one hides the wait for the total by itself
constexpr double kFoldingCycles = 8;

/// Writes the loops over the terms of one result, or of a bundle of them.
class TermLoops {
public:
    struct Form {
        std::optional<i64> lane_axis;   // among the extents
        const Sweep* across = nullptr;  // if `bundle` holds the results
        i64 chains = 1;
    };

    TermLoops(CpuWriter& out, const Reduce& reduce, const Shape& indices, const Form& form)
        : out_(out),
          reduce_(reduce),
          body_(substitute_indices(reduce.body, indices)),
          first_index_(length(indices)),
          form_(form) {}

    std::string write() { return gives_position(reduce_.reduction) ? write_position() : write_axes(0); }

private:
    std::string write_position() {
        const Reduction kind = reduce_.reduction;
        const Size count = product(reduce_.extents);
        const Shape indices =
            joined({Shape(first_index_, 0), delinearize(Size::index(first_index_, count), reduce_.extents)});
        body_ = substitute_indices(body_, indices);
        const char* function = form_.across != nullptr ? "bundle.template position_of_extreme"
                               : form_.lane_axis       ? "position_in_lanes"
                                                       : "position_of_extreme";
        open_loop(fmt::format("const auto position = {}<{}, {}>({}", function, combiner_of(kind) == Function::kMaximum,
                              kind == Reduction::kLastMin || kind == Reduction::kLastMax, out_.size(count)),
                  0, form_.lane_axis.has_value());
        out_.line("return {};", write_term());
        out_.close("});");
        return "position";
    }

    /// The axis with the lanes is the innermost loop.
    std::string write_axes(i64 done) {
        const i64 count = length(reduce_.extents);
        if (done == count) {
            return write_term();
        }
        const bool in_lanes = form_.lane_axis && done == count - 1;
        const i64 axis = in_lanes ? *form_.lane_axis : done + (done >= form_.lane_axis.value_or(count) ? 1 : 0);
        if (reduce_.extents[axis] == 1) {
            return write_axes(done + 1);
        }
        const std::string function = form_.across != nullptr ? "bundle.reduce"
                                     : in_lanes              ? fmt::format("reduce_in_lanes<{}>", form_.chains)
                                                             : "reduce";
        open_loop(fmt::format("const auto total{} = {}({}, {}, [](auto a, auto b) {{ return {}(a, b); }}", axis,
                              function, out_.size(reduce_.extents[axis]),
                              out_.expression(identity_of(reduce_.reduction, body_.dtype())),
                              traits(combiner_of(reduce_.reduction)).name),
                  axis, in_lanes);
        out_.line("return {};", write_axes(done + 1));
        out_.close("});");
        return fmt::format("total{}", axis);
    }

    void open_loop(const std::string& call, i64 axis, bool in_lanes) {
        out_.open(fmt::format("{}, [&]({}i64 r{}) INGOT_INLINE_LAMBDA {{", call, in_lanes ? "auto lanes, " : "", axis));
        out_.name_index(first_index_ + axis, fmt::format("r{}", axis));
        if (in_lanes) {
            out_.use_lanes(first_index_ + axis);
        }
    }

    std::string write_term() {
        if (form_.across == nullptr) {
            return out_.expression(body_);
        }
        out_.open("const auto terms = bundle.map([&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {");
        form_.across->name_column(out_);
        out_.use_lanes(kColumnIndex);
        out_.line("return {};", out_.expression(body_));
        out_.close("});");
        return "terms";
    }

    CpuWriter& out_;
    const Reduce& reduce_;
    Expr body_;
    i64 first_index_;
    Form form_;
};

double terms_of(const Node& node) { return estimate(node.result()->count() * product(node.as<Reduce>()->extents)); }

std::string finished(CpuWriter& out, const Reduce& reduce, const Shape& indices, const std::string& total) {
    out.name_accumulator(gives_position(reduce.reduction) ? DType::kI64 : reduce.body.dtype(), total);
    return out.expression(substitute_indices(reduce.finish, indices));
}

void write_bundles(CpuWriter& out, const Reduce& reduce, const Sweep& sweep, i64 chains) {
    const Shape& indices = sweep.phases[0];
    out.open(fmt::format("for_each_bundle<{}>(first, last, [&](auto bundle) INGOT_INLINE_LAMBDA {{", chains));
    const std::string totals = TermLoops(out, reduce, indices, {.across = &sweep}).write();
    const bool in_lanes =
        !gives_position(reduce.reduction) && is_vectorizable(substitute_indices(reduce.finish, indices), kColumnIndex);
    out.open(in_lanes
                 ? fmt::format("bundle.each({}, [&](auto lanes, i64 column, auto total) INGOT_INLINE_LAMBDA {{", totals)
                 : fmt::format("bundle.each_lane({}, [&](i64 column, {} total) {{", totals,
                               gives_position(reduce.reduction) ? DType::kI64 : reduce.body.dtype()));
    sweep.name_column(out);
    if (in_lanes) {
        out.use_lanes(kColumnIndex);
        out.line("store(lanes, line + column, {});", finished(out, reduce, indices, "total"));
    } else {
        out.line("line[column] = {};", finished(out, reduce, indices, "total"));
    }
    out.close("});");
    out.close("});");
}

/// The node's reduction, with narrow integers as int32. The result of an empty one would differ.
Reduce widened(const Node& node) {
    Reduce reduce = *node.as<Reduce>();
    const DType dtype = reduce.body.dtype();
    if (is_integer(dtype) && byte_width(dtype) < 4 && provably_at_most(1, product(reduce.extents))) {
        reduce.body = cast(DType::kI32, reduce.body);
        reduce.finish = gives_position(reduce.reduction)
                            ? reduce.finish
                            : substitute_accumulator(reduce.finish, cast(dtype, accumulator(DType::kI32)));
    }
    return reduce;
}

/// With neither `across` nor `lane_axis` it is all in scalars.
Answer offer_loops(const Node& node, const Cost& cost, const std::optional<Sweep>& across,
                   std::optional<i64> lane_axis) {
    return as_it_stands(node, cost, [=](const Node& same) -> Launches {
        const Reduce reduce = widened(same);
        const Sweep sweep = across ? *across : Sweep::plain(same.result()->shape(), {reduce.body, reduce.finish});
        const i64 chains = terms_of(same) >= kWorthChains && cost_of(reduce.body) <= kCheapTerm ? 4 : 1;
        const char* name = across ? "reduce.across_results" : (lane_axis ? "reduce.along_terms" : "reduce.general");
        CpuWriter out(name, across || lane_axis ? Tuning::kTuned : Tuning::kGeneral, "general/reductions.h");
        const auto one_result = [&](const Shape& at) {
            return finished(out, reduce, at,
                            TermLoops(out, reduce, at, {.lane_axis = lane_axis, .chains = chains}).write());
        };
        const std::function<void()> bundles = [&] { write_bundles(out, reduce, sweep, chains); };
        return {sweep.emit(out, same, reduce.finish, product(reduce.extents), cost_of(reduce.body), one_result,
                           across ? bundles : nullptr)};
    });
}

Answer offer_scalar_reduction(const Node& node, const Request& /*request*/) {
    const auto each = static_cast<double>(cost_of(node.as<Reduce>()->body));
    return offer_loops(node, {.scalar_operations = terms_of(node) * (each + 2)}, std::nullopt, std::nullopt);
}

const char* why_not_in_lanes(const Node& node, const Request& request) {
    const Reduce reduce = widened(node);
    if (!request.optimize || terms_of(node) < kFewestTerms) {
        return "it is small, or not to be optimized";
    }
    const DType dtype = reduce.body.dtype();
    return is_float(dtype) || dtype == DType::kI32 ? nullptr : "it is for floats, and integers that fit in int32";
}

Answer offer_across_results(const Node& node, const Request& request) {
    if (const char* reason = why_not_in_lanes(node, request)) {
        return reason;
    }
    const Reduce reduce = widened(node);
    const Size depth = product(reduce.extents);
    if (gives_position(reduce.reduction) &&
        (depth.range().low < 1 || depth.range().high > std::numeric_limits<i32>::max())) {
        return "it may have no position, or one that does not fit in a lane";
    }
    // Rows that suit the epilogue too let it run in lanes.
    std::optional<Sweep> sweep = Sweep::in_lanes(node.result()->shape(), {reduce.body, reduce.finish}, 1);
    sweep = sweep ? sweep : Sweep::in_lanes(node.result()->shape(), {reduce.body}, 1);
    if (!sweep) {
        return "its results cannot fill the lanes";
    }
    const Cost each = sweep->cost(reduce.body);
    return offer_loops(node,
                       {.vector_operations = each.vector_operations * estimate(depth),
                        .scalar_operations = each.scalar_operations * estimate(depth)},
                       sweep, std::nullopt);
}

Answer offer_along_terms(const Node& node, const Request& request) {
    if (const char* reason = why_not_in_lanes(node, request)) {
        return reason;
    }
    const Reduce reduce = widened(node);
    std::optional<i64> best;
    Cost least;
    for (i64 axis = length(reduce.extents) - 1; axis >= 0; --axis) {
        const i64 index = node.result()->rank() + axis;
        const double extent = estimate(reduce.extents[axis]);
        const bool is_only_axis = reduce.extents[axis] == product(reduce.extents);
        if (extent < 4 || !is_vectorizable(reduce.body, index) || (gives_position(reduce.reduction) && !is_only_axis)) {
            continue;
        }
        const Cost cost = cost_in_lanes(reduce.body, index, extent, terms_of(node)) +
                          Cost{.scalar_operations = terms_of(node) / extent * kFoldingCycles};
        if (!best || cost.cycles(Rates()) < least.cycles(Rates())) {
            best = axis;
            least = cost;
        }
    }
    if (!best) {
        return "its terms cannot fill the lanes";
    }
    return offer_loops(node, least, std::nullopt, best);
}

}  // namespace

Methods reductions_methods() {
    return {{"reduce.general", "reduce", offer_scalar_reduction},
            {"reduce.across_results", "reduce", offer_across_results},
            {"reduce.along_terms", "reduce", offer_along_terms}};
}

}  // namespace ingot::cpu
