#include "backends/cpu/sweep.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/graph/views.h"

namespace ingot::cpu {
namespace {

constexpr double kElementsPerUnit = 4096;
constexpr i64 kWidestVector = 16;
constexpr double kTypicalVector = 8;
constexpr double kLongRow = 24;
constexpr i64 kWidestMargin = 1024;

bool all_hold(const Sweep& sweep, const Exprs& expressions, bool (*test)(const Expr&, i64)) {
    return std::ranges::all_of(sweep.phases, [&](const Shape& indices) {
        return std::ranges::all_of(
            expressions, [&](const Expr& expr) { return test(substitute_indices(expr, indices), kColumnIndex); });
    });
}

/// The columns take the axes from `first` to `axis`, the last in steps of `period`. All later axes go into the phases.
Sweep arranged(const Shape& shape, i64 first, i64 axis, i64 period, i64 margin) {
    const std::span<const Size> all(shape);
    Shape along(shape.begin() + first, shape.begin() + axis + 1);
    along.back() = floor_div(along.back(), period);
    const std::span<const Size> inner = all.subspan(axis + 1);

    Sweep sweep{.rows = product(all.first(first)), .columns = product(along), .margin = margin};
    const Shape row = delinearize(Size::index(kRowIndex, sweep.rows), all.first(first));
    const Shape column = delinearize(Size::index(kColumnIndex, sweep.columns - (2 * margin)) + margin, along);
    const i64 elements = product(inner).value();
    for (i64 phase = 0; phase < period * elements; ++phase) {
        const Shape own = with_entry(column, axis - first, column.back() * period + (phase / elements));
        sweep.phases.push_back(joined({row, own, delinearize(phase % elements, inner)}));
    }
    sweep.edge_indices =
        joined({row, delinearize(Size::index(kColumnIndex, product(all.subspan(first))), all.subspan(first))});
    return sweep;
}

Sweep longest_rows(const Shape& shape, const Exprs& expressions, i64 axis, i64 period) {
    for (i64 first = 0; first < axis; ++first) {
        if (Sweep sweep = arranged(shape, first, axis, period, 0); all_hold(sweep, expressions, is_linear_in)) {
            return sweep;
        }
    }
    return arranged(shape, axis, axis, period, 0);
}

/// Cuts the axis into rows of `run` columns.
Sweep in_runs(const Shape& shape, i64 axis, i64 run) {
    Shape cut = with_entry(shape, axis, floor_div(shape[axis], run));
    cut.insert(cut.begin() + axis + 1, run);
    Sweep sweep = arranged(cut, axis + 1, axis + 1, 1, 0);
    const auto rejoin = [&](Shape& indices) {
        indices[axis] = indices[axis] * run + indices[axis + 1];
        indices.erase(indices.begin() + axis + 1);
    };
    std::ranges::for_each(sweep.phases, rejoin);
    rejoin(sweep.edge_indices);
    return sweep;
}

/// What is done to an index besides scaling it.
struct Bends {
    i64 period = 1;  // of the constants that divide it
    i64 run = 0;     // their common divisor
    bool is_compared = false;

    void add(const Size& size, i64 axis) {
        for (const Term& term : size.terms()) {
            for (const AtomPointer& atom : term.factors) {
                if (atom->kind == Atom::Kind::kIndex || !Size(atom).uses_index(axis)) {
                    continue;
                }
                if (atom->kind != Atom::Kind::kFloorDiv) {
                    is_compared = true;
                } else {
                    const i64 divisor = std::min(atom->arguments[1].constant().value_or(1), kLargestExtent);
                    period = period < kWidestVector ? std::lcm(period, divisor) : period;
                    run = std::gcd(run, divisor);
                }
                std::ranges::for_each(atom->arguments, [&](const Size& argument) { add(argument, axis); });
            }
        }
    }
};

std::optional<Sweep> along_axis(const Shape& shape, const Exprs& expressions, i64 axis, i64 longest_period) {
    Bends bends;
    for (const Expr& expr : expressions) {
        for_each_part(expr, [&](const Expr& part) { bends.add(part->size, axis); });
    }
    const bool is_periodic = bends.period <= longest_period && floor_mod(shape[axis], bends.period) == 0;
    const i64 period = is_periodic ? bends.period : 1;
    if (Sweep sweep = longest_rows(shape, expressions, axis, period); all_hold(sweep, expressions, is_vectorizable)) {
        return sweep;
    }
    if (bends.run > 1 && floor_mod(shape[axis], bends.run) == 0) {
        if (Sweep sweep = in_runs(shape, axis, bends.run); all_hold(sweep, expressions, is_vectorizable)) {
            return sweep;
        }
    }
    // With an index that stays clear of the ends, the rules of sizes decide the comparisons.
    const auto suffices = [&](i64 margin) {
        return all_hold(arranged(shape, axis, axis, period, margin), expressions, is_vectorizable);
    };
    i64 margin = std::min(kWidestMargin, static_cast<i64>(std::min(estimate(shape[axis]), 1e6)) / period / 4);
    if (!bends.is_compared || margin == 0 || !suffices(margin)) {
        return std::nullopt;
    }
    for (i64 step = kWidestMargin / 2; step > 0; step /= 2) {
        margin -= margin > step && suffices(margin - step) ? step : 0;
    }
    return arranged(shape, axis, axis, period, margin);
}

}  // namespace

Sweep Sweep::plain(const Shape& shape, const Exprs& expressions) {
    Sweep sweep =
        shape.empty() ? arranged({1}, 0, 0, 1, 0) : longest_rows(shape, expressions, innermost_axis(shape), 1);
    sweep.phases[0].resize(shape.size());
    sweep.edge_indices = sweep.phases[0];
    return sweep;
}

std::optional<Sweep> Sweep::in_lanes(const Shape& shape, const Exprs& expressions, i64 most_phases) {
    std::optional<Sweep> best;
    const auto cycles = [&](const Sweep& sweep) { return sweep.cost(expressions.front()).cycles(Rates()); };
    for (i64 axis = length(shape) - 1; axis >= 0 && most_phases > 0; --axis) {
        if (shape[axis] == 1) {
            continue;
        }
        std::optional<Sweep> sweep = along_axis(shape, expressions, axis, most_phases);
        if (sweep && (!best || cycles(*sweep) < cycles(*best))) {
            best = std::move(sweep);
        }
        const i64 extent = shape[axis].constant().value_or(0);
        most_phases = extent == 0 || (best && estimate(best->columns) >= kLongRow) ? 0 : most_phases / extent;
    }
    return best;
}

Cost cost_in_lanes(const Expr& expr, i64 index_id, double extent, double count) {
    // A vector that is not full costs as much as one that is, and more for its mask.
    const double vectors = std::ceil(extent / kTypicalVector) + (std::fmod(extent, kTypicalVector) == 0 ? 0.5 : 1.5);
    const auto gathered = std::ranges::count_if(
        loads_in(expr), [&](const Expr& element) { return !reads_neighbours(element, index_id); });
    return {.vector_operations = count * static_cast<double>(std::max<i64>(cost_of(expr), 1)) * vectors *
                                 kTypicalVector / std::max(extent, 1.0),
            .scalar_operations = count * static_cast<double>(gathered) * 0.75};
}

Cost Sweep::cost(const Expr& expr) const {
    const double lines = estimate(rows * length(phases));
    const double inside = std::max(estimate(columns - (2 * margin)), 1.0);
    const double edges = lines * static_cast<double>(2 * margin * cost_of(expr));
    const double interleaved = phases.size() > 1 ? lines * inside / 4 : 0;
    return cost_in_lanes(substitute_indices(expr, phases[0]), kColumnIndex, inside, lines * inside) +
           Cost{.scalar_operations = edges + interleaved};
}

void Sweep::name_column(CpuWriter& out) const {
    out.name_index(kColumnIndex, margin == 0 ? "column" : fmt::format("(column - {})", margin));
}

Launch Sweep::emit(CpuWriter& out, const Node& node, const Expr& hoisted, const Size& depth, i64 cost,
                   const std::function<std::string(const Shape&)>& scalar, const std::function<void()>& inside) const {
    const i64 step = !inside ? 1 : kWidestVector * (estimate(rows * columns) >= 512 ? 4 : 1);
    const double terms = std::max(1.0, estimate(depth * length(phases)));
    const i64 piece = std::max<i64>(1, static_cast<i64>(kElementsPerUnit / terms) / step) * step;
    const std::string width = out.size(columns);
    const std::string result = out.output(node.result());
    out.open(fmt::format("for_each_piece(begin, end, {}, {}, [&](i64 row, i64 first, i64 last) {{", width, piece));
    out.line("auto* const line = {} + row * {};", result, out.size(columns * length(phases)));
    out.name_index(kRowIndex, "row");
    out.hoist(substitute_indices(hoisted, edge_indices));
    if (!inside || margin > 0) {
        out.open(inside ? fmt::format("take_margins(first, last, {}, {}, {}, [&](i64 column) {{", margin, width,
                                      phases.size())
                        : "for (i64 column = first; column < last; ++column) {");
        out.name_index(kColumnIndex, "column");
        out.line("line[column] = {};", scalar(edge_indices));
        out.close(inside ? "});" : "}");
    }
    if (inside) {
        inside();
    }
    out.close("});");
    return out.finish({.units = rows * ceil_div(columns, piece),
                       .operations = node.result()->count() * max(depth, 1) * std::max<i64>(cost, 1)});
}

}  // namespace ingot::cpu
