// A map whose operand has another axis innermost than its result would gather each vector from many cache lines.
// Here the result is seen as lines, along which the operand is contiguous, and columns. The operand is then read along
// the lines, and turned in registers.

#include <algorithm>

#include "ir/graph/views.h"
#include "ir/operations/basic.h"

#include "backends/cpu/cpu_writer.h"
#include "kernels/general/squares.h"

namespace ingot::cpu {
namespace {

constexpr i64 kLineIndex = kRowIndex - 1;
constexpr double kShortestSide = 6;
constexpr std::size_t kMostTurned = 4;  // each takes 4 KiB of the stack

/// The axes `[first_line_axis, end_of_lines)` make the lines, and those from `first_column_axis` on the columns.
struct Layout {
    Size rows;
    Size lines;
    Size columns;
    Size position;  // in the result
    Expr body;
    Exprs turned;  // the loads that are contiguous along the lines alone

    Layout(const Shape& shape, const Expr& original, i64 first_line_axis, i64 end_of_lines, i64 first_column_axis) {
        const Shape line_axes(shape.begin() + first_line_axis, shape.begin() + end_of_lines);
        const Shape column_axes(shape.begin() + first_column_axis, shape.end());
        Shape row_axes(shape.begin(), shape.begin() + first_column_axis);
        row_axes.erase(row_axes.begin() + first_line_axis, row_axes.begin() + end_of_lines);
        rows = product(row_axes);
        lines = product(line_axes);
        columns = product(column_axes);

        Shape indices = delinearize(Size::index(kRowIndex, rows), row_axes);
        const Shape along = delinearize(Size::index(kLineIndex, lines), line_axes);
        indices.insert(indices.begin() + first_line_axis, along.begin(), along.end());
        std::ranges::copy(delinearize(Size::index(kColumnIndex, columns), column_axes), std::back_inserter(indices));
        position = linearize(indices, shape);
        body = substitute_indices(original, indices);
        std::ranges::copy_if(loads_in(body), std::back_inserter(turned), is_turned);
    }

    static bool is_turned(const Expr& element) {
        const Address address = address_of(element);
        const std::optional<Size> across = stride_along(address.offset, kColumnIndex);
        return byte_width(element.dtype()) <= 4 && element.dtype() != DType::kBool && address.data_terms.empty() &&
               across && across->range().high > 1 && !across->has_index() &&
               stride_along(address.offset, kLineIndex) == 1;
    }

    /// The area of the lines and columns, or 0 if the kernel cannot take this layout.
    double merit() const {
        const bool possible = !turned.empty() && turned.size() <= kMostTurned && is_vectorizable(body, kColumnIndex) &&
                              std::min(estimate(lines), estimate(columns)) >= kShortestSide;
        return possible ? estimate(lines) * estimate(columns) : 0;
    }
};

std::optional<Layout> best_layout(const Shape& shape, const Expr& body) {
    const i64 inner = innermost_axis(shape);
    const Exprs loads = loads_in(body);
    std::optional<Layout> best;
    double best_merit = 0;
    for (i64 axis = 0; axis < inner; ++axis) {
        if (std::ranges::none_of(loads, [&](const Expr& element) {
                return stride_along(address_of(element).offset, axis) == 1 && uses_index(element, inner);
            })) {
            continue;
        }
        // Neighbouring axes merge where they can, since long lines and columns have few ragged squares.
        for (i64 first_line_axis = axis; first_line_axis >= 0; --first_line_axis) {
            for (i64 first_column_axis = inner; first_column_axis > axis; --first_column_axis) {
                Layout layout(shape, body, first_line_axis, axis + 1, first_column_axis);
                if (layout.turned.empty()) {
                    break;
                }
                if (const double merit = layout.merit(); merit > best_merit) {
                    best_merit = merit;
                    best = std::move(layout);
                }
            }
        }
    }
    return best;
}

Launches emit_turned(const Node& node, const Layout& layout) {
    CpuWriter out("map.turned", Tuning::kTuned, "general/squares.h");
    const std::string result = out.output(node.result());
    out.open(fmt::format("for_each_ribbon(begin, end, {}, [&](const Ribbon ribbon) INGOT_INLINE_LAMBDA {{",
                         out.sizes({layout.lines, layout.columns})));
    out.name_index(kRowIndex, "ribbon.row");
    out.name_index(kLineIndex, "ribbon.first_line");
    out.name_index(kColumnIndex, "ribbon.first_column");
    for (i64 number = 0; number < length(layout.turned); ++number) {
        const Expr& element = layout.turned[number];
        const Size offset = address_of(element).offset;
        const std::string source = out.input(element->source);
        const std::string start = out.offset_in(element->source, offset);
        out.line("const TurnedRibbon turned{}(ribbon, {} + {}, {});", number, source, start,
                 out.size(stride_along(offset, kColumnIndex).value()));
    }
    out.open("for (i64 line = ribbon.first_line; line < ribbon.last_line; ++line) {");
    out.open(
        "for_each_vector(ribbon.first_column, ribbon.last_column, [&](auto lanes, i64 column) INGOT_INLINE_LAMBDA {");
    out.name_index(kLineIndex, "line");
    out.name_index(kColumnIndex, "column");
    out.use_lanes(kColumnIndex);
    for (i64 number = 0; number < length(layout.turned); ++number) {
        out.name_vector(layout.turned[number], fmt::format("turned{}.at(line, column)", number));
    }
    const std::string position = out.size(layout.position);
    out.line("__builtin_prefetch({} + {} + ribbon.ahead(1, {}), 1);", result, position,
             out.size(stride_along(layout.position, kLineIndex).value_or(0)));
    out.line("store(lanes, {} + {}, {});", result, position, out.expression(layout.body));
    out.close("});");
    out.close();
    out.close("});");
    using host::kTurnedSide;
    return {
        out.finish({.units = layout.rows * ceil_div(layout.lines, kTurnedSide) * ceil_div(layout.columns, kTurnedSide),
                    .operations = node.result()->count() * (cost_of(node.as<Map>()->body) + 1)})};
}

Answer offer_turned(const Node& node, const Request& request) {
    constexpr double kFewestElements = 4096;
    const Expr& body = node.as<Map>()->body;
    const double count = estimate(node.result()->count());
    if (!request.optimize || count < kFewestElements) {
        return "it is small, or not to be optimized";
    }
    if (has_part(body, Expr::Kind::kGuard)) {
        return "a load would run ahead of its guard";
    }
    const std::optional<Layout> layout = best_layout(node.result()->shape(), body);
    if (!layout) {
        return "it reads nothing across memory that fits in a lane";
    }
    return as_it_stands(node, {.vector_operations = count * static_cast<double>(cost_of(body))},
                        [layout](const Node& same) { return emit_turned(same, *layout); });
}

}  // namespace

Methods turned_methods() { return {{"map.turned", "map", offer_turned}}; }

}  // namespace ingot::cpu
