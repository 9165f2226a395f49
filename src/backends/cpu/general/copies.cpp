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

Launches emit_scatter(const Node& node, Tuning /*tuning*/) {
    const Scatter& scatter = *node.as<Scatter>();
    CpuWriter out("scatter.general", Tuning::kGeneral, "general/loops.h");
    const std::string result = out.output(node.result());
    for (i64 axis = 0; axis < length(scatter.extents); ++axis) {
        out.open(fmt::format("for (i64 i{0} = 0; i{0} < {1}; ++i{0}) {{", fmt::format("_{}", axis),
                             out.size(scatter.extents[axis])));
        out.name_index(axis, fmt::format("i_{}", axis));
    }
    out.line("const i64 position = {};", out.expression(scatter.position));
    out.open("if (position >= 0 && task.fault->message == nullptr) {");
    out.name_accumulator(node.result()->dtype(), result + "[position]");
    out.line("{}[position] = {};", result, out.expression(scatter.update));
    for (i64 scope = 0; scope <= length(scatter.extents); ++scope) {
        out.close();
    }
    return {emit_copy({.part = scatter.base, .rows = 1, .columns = node.result()->count()}, node.result()),
            out.finish({.units = 1, .operations = product(scatter.extents)})};
}

}  // namespace

Methods copies_methods() {
    return {plain_method("copy", "concat", emit_concat), plain_method("scatter.general", "scatter", emit_scatter)};
}

}  // namespace ingot::cpu
