#include "codegen/gpu/emitters.h"

#include <algorithm>
#include <map>

#include "ir/detection_operations.h"
#include "ir/operations.h"

namespace ingot::gpu {
namespace {

const std::map<std::string_view, GpuWork (*)(const Node&)> kEmitters = {
    {"attention", emit_attention},
    {"concat", emit_concat},
    {"map", emit_map},
    {"normalize_rows", emit_normalize_rows},
    {"pool_regions", emit_pool_regions},
    {"reduce", emit_reduce},
    {"scatter", emit_scatter},
    {"tiled_conv", emit_tiled_conv},
    {"tiled_product", emit_tiled_product},
    {"value_range", emit_value_range},
};

bool has_part(const Expr& expr, const std::function<bool(const Expr&)>& matches) {
    bool found = false;
    for_each_part(expr, [&](const Expr& part) { found = found || matches(part); });
    return found;
}

bool uses_float64(const Node& node) {
    struct Finder final : FieldVisitor {
        bool found = false;

        using FieldVisitor::field;
        void field(const char* /*name*/, Expr& expr) override {
            found = found || (expr && has_part(expr, [](const Expr& part) { return part.dtype() == DType::kF64; }));
        }
    } finder;
    node.operation().visit(finder);
    return finder.found || node.result()->dtype() == DType::kF64;
}

bool is_variant_without_kernel(const Node& node) {
    if (const auto* scatter = node.as<Scatter>()) {  // updates that build on each other must be made in order
        return has_part(scatter->update, [](const Expr& part) { return part.kind() == Expr::Kind::kAccumulator; });
    }
    const auto* pool = node.as<PoolRegions>();
    return pool != nullptr && pool->method != PoolRegions::Method::kMeanOfSamples;
}

/// OpenCL promises 1024 bytes of parameters, and a buffer takes two words there.
bool has_room_for_parameters(const GpuLaunch& launch) {
    constexpr i64 kWordsForFaults = 3;
    return (2 * length(launch.buffers)) + length(launch.sizes) + kWordsForFaults <= 128;
}

}  // namespace

bool has_kernel(const Node& node) {
    return kEmitters.contains(node.operation().name()) && !uses_float64(node) && !is_variant_without_kernel(node) &&
           std::ranges::all_of(gpu::emit_node(node).launches, has_room_for_parameters);
}

GpuWork emit_node(const Node& node) { return kEmitters.at(node.operation().name())(node); }

void write_result(GpuWriter& out, const Node& node, const Expr& epilogue, const Shape& indices, DType value_type,
                  const std::string& value) {
    out.line("const {} value = {};", gpu_type(value_type), value);
    out.name_accumulator(value_type, "value");
    const std::string stored = out.expression(substitute_indices(epilogue, indices));
    const std::string position = out.size(linearize(indices, node.result()->shape()));
    out.line("{}[{}] = {};", out.output(node.result()), position, stored);
}

}  // namespace ingot::gpu
