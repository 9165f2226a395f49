// Maps, concatenation and scatter: a thread for each element.
#include "ir/operations/basic.h"

#include "backends/gpu/gpu_writer.h"
#include "ir/graph/views.h"

namespace ingot::gpu {
namespace {

/// Starts a kernel with a thread for each of a scatter's points, and defines its `position`.
Shape each_update(GpuWriter& out, const Scatter& scatter) {
    const Shape point = delinearize(out.each_element(product(scatter.extents)), scatter.extents);
    out.line("const i64 position = {};", out.expression(substitute_indices(scatter.position, point)));
    return point;
}

Launches emit_map(const Node& node) {
    const Expr& body = node.as<Map>()->body;
    const Size count = node.result()->count();
    GpuWriter out("map", kThreads);
    const Shape indices = delinearize(out.each_element(count), node.result()->shape());
    const std::string stored = out.expression(substitute_indices(body, indices));
    out.line("{}[element] = {};", out.output(node.result()), stored);
    return {out.finish_elements(count, count * std::max<i64>(cost_of(body), 1))};
}

Launches emit_concat(const Node& node) {
    return mapped(bands_of(node), [&](const Band& band) {
        const Size count = band.rows * band.columns;
        GpuWriter out("copy", kThreads);
        const Shape at = delinearize(out.each_element(count), Shape{band.rows, band.columns});
        const std::string source = out.input(band.part);
        const std::string position = out.size(band.offset + at[0] * band.stride + at[1]);
        out.line("{}[{}] = {}[element];", out.output(node.result()), position, source);
        return out.finish_elements(count, count);
    });
}

const char* why_not_parallel(const Node& node) {
    return has_part(node.as<Scatter>()->update, Expr::Kind::kAccumulator) ? "its updates build on each other" : nullptr;
}

// Where several points update one element the last must win, as on the CPU. So each element first learns which it is.
Launches emit_scatter(const Node& node) {
    const Scatter& scatter = *node.as<Scatter>();
    const Size count = node.result()->count();
    const Size points = product(scatter.extents);

    GpuWriter copy("scatter.copy", kThreads);
    copy.each_element(count);
    const std::string base = copy.input(scatter.base);
    copy.line("{}[element] = {}[element];", copy.output(node.result()), base);
    copy.line("{}[element] = -1;", copy.scratch(DType::kI32, count));

    // After a fault the position is zero, which an empty result does not have.
    constexpr const char* kIfInside = "if (position >= 0 && position < {}";
    GpuWriter claim("scatter.claim", kThreads);
    claim.narrowed(points);
    each_update(claim, scatter);
    claim.line("{}) {{", fmt::format(kIfInside, claim.size(count)));
    claim.line("raise_to({} + position, (i32)element);\n}}", claim.scratch(DType::kI32, count));

    GpuWriter update("scatter.update", kThreads);
    const Shape point = each_update(update, scatter);
    const std::string winners = update.scratch(DType::kI32, count);
    update.open(fmt::format("{} && {}[position] == element) {{", fmt::format(kIfInside, update.size(count)), winners));
    const std::string stored = update.expression(substitute_indices(scatter.update, point));
    update.line("{}[position] = {};", update.output(node.result()), stored);
    update.close();
    return {copy.finish_elements(count, count), claim.finish_elements(points, points),
            update.finish_elements(points, points)};
}

}  // namespace

Methods elements_methods() {
    return {device_method("map", "map", emit_map), device_method("copy", "concat", emit_concat),
            device_method("scatter", "scatter", emit_scatter, why_not_parallel)};
}

}  // namespace ingot::gpu
