// Maps: a sweep over the result, with the expression as its body.
#include "backends/cpu/sweep.h"
#include "ir/operations/basic.h"

namespace ingot::cpu {
namespace {

constexpr double kWorthTuning = 1024;  // operations, since a small map may run at each step of a loop
constexpr double kWorthPhases = 16'384;
constexpr i64 kMostPhases = 8;

void write_vectors(CpuWriter& out, const Sweep& sweep, const Expr& body) {
    const auto phase = [&](i64 number) { return out.expression(substitute_indices(body, sweep.phases[number])); };
    const i64 count = length(sweep.phases);
    out.open("for_each_vector(first, last, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {");
    sweep.name_column(out);
    out.use_lanes(kColumnIndex);
    if (count == 1) {
        out.line("store(lanes, line + column, {});", phase(0));
    } else {
        out.line("store_interleaved(lanes, line + column * {}, {{{}}});", count,
                 join(mapped(axes_from(0, count), phase)));
    }
    out.close("});");
}

Answer offer_sweep(const Node& node, const Cost& cost, const std::optional<Sweep>& in_lanes) {
    return as_it_stands(node, cost, [in_lanes](const Node& same) -> Launches {
        const Expr& body = same.as<Map>()->body;
        const Sweep sweep = in_lanes ? *in_lanes : Sweep::plain(same.result()->shape(), {body});
        CpuWriter out(in_lanes ? "map.vector" : "map.general", in_lanes ? Tuning::kTuned : Tuning::kGeneral,
                      "general/loops.h");
        const std::function<void()> vectors = [&] { write_vectors(out, sweep, body); };
        return {sweep.emit(
            out, same, body, 1, cost_of(body),
            [&](const Shape& at) { return out.expression(substitute_indices(body, at)); },
            in_lanes ? vectors : nullptr)};
    });
}

double operations_of(const Node& map) {
    return estimate(map.result()->count()) * static_cast<double>(std::max<i64>(cost_of(map.as<Map>()->body), 1));
}

Answer offer_general(const Node& node, const Request& /*request*/) {
    return offer_sweep(node, {.scalar_operations = 2 * operations_of(node)}, std::nullopt);
}

Answer offer_vector(const Node& node, const Request& request) {
    const Expr& body = node.as<Map>()->body;
    const bool has_series = has_part(
        body, [](const Expr& part) { return part.kind() == Expr::Kind::kApply && part->function >= Function::kExp; });
    if (!request.optimize || operations_of(node) * (has_series ? 8 : 1) < kWorthTuning) {
        return "it is small, or not to be optimized";
    }
    const std::optional<Sweep> sweep =
        Sweep::in_lanes(node.result()->shape(), {body}, operations_of(node) < kWorthPhases ? 1 : kMostPhases);
    if (!sweep) {
        return "it cannot be computed in lanes";
    }
    return offer_sweep(node, sweep->cost(body), sweep);
}

}  // namespace

Methods maps_methods() { return {{"map.general", "map", offer_general}, {"map.vector", "map", offer_vector}}; }

}  // namespace ingot::cpu
