// Concatenation and scatter.
#include "ir/operations/basic.h"

#include "backends/cpu/cpu_writer.h"
#include "ir/graph/views.h"

namespace ingot::cpu {
namespace {

Launch emit_copy(const Band& band, Value* destination) {
    const auto& [source, rows, columns, offset, stride] = band;
    constexpr i64 kPiece = 8192;
    constexpr i64 kWidestInlined = 16;
    CpuWriter out("copy", Tuning::kGeneral, "general/loops.h");
    const std::string from = out.input(source);
    const std::string to = out.output(destination);
    // All copies of one type share a kernel, but for narrow ones, which must be inlined.
    const std::string width = provably_at_most(columns, kWidestInlined) ? out.size(columns) : out.argument(columns);
    const std::string start = out.argument(offset);
    out.open(fmt::format("for_each_piece(begin, end, {}, {}, [&](i64 row, i64 first, i64 last) {{", width, kPiece));
    out.line("__builtin_memcpy({0} + {1} + row * {2} + first, {3} + row * {4} + first, (last - first) * sizeof(*{0}));",
             to, start, out.argument(stride), from, width);
    out.close("});");
    return out.finish({.units = rows * ceil_div(columns, kPiece), .operations = rows * columns});
}

Launches emit_concat(const Node& node, Tuning /*tuning*/) {
    return mapped(bands_of(node), [&](const Band& band) { return emit_copy(band, node.result()); });
}

/// Whether a step of the index moves `position` by one element, unless it is a fault for all of them.
bool steps_by_one(const Expr& position, i64 index) {
    if (const std::optional<Size> size = position.as_size()) {
        return stride_along(*size, index) == 1;
    }
    const auto is_fixed = [&](i64 argument) { return !uses_index(position.argument(argument), index); };
    if (position.kind() == Expr::Kind::kGuard) {
        return is_fixed(0) && steps_by_one(position.argument(1), index) && is_fixed(2) &&
               position.argument(2).kind() == Expr::Kind::kFault;
    }
    return position.is(Function::kAdd) && is_fixed(0) && steps_by_one(position.argument(1), index);
}

// Where the points of the last axis are neighbours in the result, their indices are read and checked once.
Launches emit_scatter(const Node& node, Tuning /*tuning*/) {
    const Scatter& scatter = *node.as<Scatter>();
    const i64 rank = length(scatter.extents);
    const bool in_rows = rank > 0 && steps_by_one(scatter.position, rank - 1);
    const i64 outer = in_rows ? rank - 1 : rank;
    CpuWriter out("scatter.general", Tuning::kGeneral, "general/loops.h");
    const std::string result = out.output(node.result());
    const std::string width = out.size(in_rows ? scatter.extents.back() : 1);
    for (i64 axis = 0; axis < outer; ++axis) {
        out.open(fmt::format("for (i64 i_{0} = 0; i_{0} < {1}; ++i_{0}) {{", axis, out.size(scatter.extents[axis])));
        out.name_index(axis, fmt::format("i_{}", axis));
    }
    const Shape first = joined({indices_of(std::span(scatter.extents).first(outer)), {0}});
    out.line("const i64 position = {};", out.expression(substitute_indices(scatter.position, first)));
    out.line("const i64 width = task.fault->message == nullptr ? {} : 0;", width);
    out.open("for (i64 column = position < 0 ? -position : 0; column < width; ++column) {");
    out.name_index(outer, "column");
    out.name_accumulator(node.result()->dtype(), result + "[position + column]");
    out.line("{}[position + column] = {};", result, out.expression(scatter.update));
    for (i64 scope = 0; scope <= outer; ++scope) {
        out.close();
    }
    return {emit_copy({.part = scatter.base, .rows = 1, .columns = node.result()->count()}, node.result()),
            out.finish({.units = min(product(scatter.extents), 1), .operations = product(scatter.extents)})};
}

}  // namespace

Methods copies_methods() {
    return {plain_method("copy", "concat", emit_concat), plain_method("scatter.general", "scatter", emit_scatter)};
}

}  // namespace ingot::cpu
