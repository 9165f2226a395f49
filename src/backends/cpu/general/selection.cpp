
#include "ir/operations/selection.h"
#include "kernels/general/sort.h"

#include "backends/cpu/cpu_writer.h"

namespace ingot::cpu {
namespace {

constexpr i64 kSortingCost = 32;  // operations for each element

Launches emit_top_k(const Node& node, Tuning tuning) {
    constexpr i64 kFew = 16;
    const TopK& top = *node.as<TopK>();
    const Size& count = top.source->dim(1);
    const Size& inner = top.source->dim(2);
    const Size& k = node.result()->dim(1);
    const Size capacity = min(count, k * 2 + host::kSiftedAtOnce * 2);
    const bool suits_lanes = tuning == Tuning::kTuned && top.source->dtype() == DType::kF32 && k.is_constant() &&
                             k.value() > 0 && k.value() <= kFew && top.source->dim(0) * inner != 1;
    CpuWriter out("top_k", suits_lanes ? Tuning::kTuned : Tuning::kGeneral, "general/sort.h");
    const std::string source = out.input(top.source);
    const std::string result = out.output(node.result());
    out.line("const i64 count = {};", out.size(count));
    out.line("const i64 inner = {};", out.size(inner));
    out.line("const i64 k = {};", out.size(k));
    if (suits_lanes) {
        out.include("general/top_few.h");
        out.line("if (top_few<{}, {}>({}, count, inner, {}, begin, end)) return;", top.largest, k, source, result);
    }
    out.open("for (i64 row = begin; row < end; ++row) {");
    out.line("const i64 outer = natural_div(row, inner);\nconst i64 offset = row - outer * inner;");
    out.line(
        "top_k<{}>({} + outer * count * inner + offset, count, inner, k, {}, {} + outer * k * inner + offset, "
        "task.scratch);",
        top.largest, source, out.size(capacity), result);
    out.close();
    const Size rows = top.source->dim(0) * inner * min(k, 1);
    return {out.finish({.units = rows,
                        .operations = rows * (count + k * kSortingCost),
                        .scratch_bytes = capacity * 2 * i64{sizeof(host::Ranked)}})};
}

Launches emit_list_flags(const Node& node, Tuning /*tuning*/) {
    Value* flags = node.as<ListFlags>()->flags;
    Value* counts = node.results()[2];
    const Work work{.units = counts->dim(0), .operations = flags->count()};
    const auto blocks = [&](CpuWriter& out) {
        const std::string pointer = out.input(flags);
        return fmt::format("{{{}, {}}}", pointer, out.sizes({flags->count(), ListFlags::kBlockLength}));
    };
    CpuWriter count("flags.count", Tuning::kGeneral, "general/positions.h");
    const std::string counted = count.output(counts);
    count.line("count_flags({}, {}, begin, end);", blocks(count), counted);

    CpuWriter list("flags.list", Tuning::kGeneral, "general/positions.h");
    list.call("list_flags", {blocks(list), list.input(counts), list.output(node.results()[0]),
                             list.output(node.results()[1]), "begin, end"});
    return {count.finish(work), list.finish(work)};
}

Launches emit_group_rows(const Node& node, Tuning /*tuning*/) {
    Value* matrix = node.as<GroupRows>()->matrix;
    CpuWriter out("group_rows", Tuning::kGeneral, "general/sort.h");
    out.call("group_rows", {out.input(matrix), out.sizes(matrix->shape()), out.output(node.results()[0]),
                            out.output(node.results()[1])});
    return {out.finish({.units = 1, .operations = matrix->count() * kSortingCost})};
}

}  // namespace

Methods selection_methods() {
    return {plain_method("top_k", "top_k", emit_top_k), plain_method("flags", "list_flags", emit_list_flags),
            plain_method("group_rows", "group_rows", emit_group_rows)};
}

}  // namespace ingot::cpu
