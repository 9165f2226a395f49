#include "codegen/emit_selection.h"

#include "ir/detection_operations.h"
#include "ir/selection_operations.h"

namespace ingot {
namespace {

constexpr i64 kRankedBytes = 16;  // `Ranked` in kernels/sort.h
constexpr i64 kSortingCost = 32;  // operations for each element

/// An `Images` of kernels/regions.h.
std::string images_text(KernelWriter& out, const std::string& pointer, const Value* value) {
    return fmt::format("{{{}, {}}}", pointer, out.sizes({value->dim(0), value->dim(3), value->dim(1), value->dim(2)}));
}

}  // namespace

Launches emit_top_k(const Node& node, Tuning /*tuning*/) {
    const TopK& top = *node.as<TopK>();
    const Size& count = top.source->dim(1);
    const Size& inner = top.source->dim(2);
    const Size& k = node.result()->dim(1);
    const Size capacity = min(count, k * 2 + 16);
    KernelWriter out("top_k", Tuning::kGeneral, "sort.h");
    const std::string source = out.input(top.source);
    const std::string result = out.output(node.result());
    out.line("const i64 count = {};", out.size(count));
    out.line("const i64 inner = {};", out.size(inner));
    out.line("const i64 k = {};", out.size(k));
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
                        .scratch_bytes = capacity * 2 * kRankedBytes})};
}

Launches emit_list_flags(const Node& node, Tuning /*tuning*/) {
    Value* flags = node.as<ListFlags>()->flags;
    Value* counts = node.results()[2];
    const Work work{.units = counts->dim(0), .operations = flags->count()};
    const auto blocks = [&](KernelWriter& out) {
        const std::string pointer = out.input(flags);
        return fmt::format("{{{}, {}}}", pointer, out.sizes({flags->count(), ListFlags::kBlockLength}));
    };
    KernelWriter count("flags.count", Tuning::kGeneral, "positions.h");
    const std::string counted = count.output(counts);
    count.line("count_flags({}, {}, begin, end);", blocks(count), counted);

    KernelWriter list("flags.list", Tuning::kGeneral, "positions.h");
    const std::vector<std::string> buffers{blocks(list), list.input(counts), list.output(node.results()[0]),
                                           list.output(node.results()[1])};
    list.line("list_flags({}, begin, end);", join(buffers));
    return {count.finish(work), list.finish(work)};
}

Launches emit_group_rows(const Node& node, Tuning /*tuning*/) {
    Value* matrix = node.as<GroupRows>()->matrix;
    KernelWriter out("group_rows", Tuning::kGeneral, "sort.h");
    const std::vector<std::string> arguments{out.input(matrix), out.sizes(matrix->shape()),
                                             out.output(node.results()[0]), out.output(node.results()[1])};
    out.line("group_rows({});", join(arguments));
    return {out.finish({.units = 1, .operations = matrix->count() * kSortingCost})};
}

Launches emit_suppress(const Node& node, Tuning tuning) {
    constexpr i64 kPadding = 64;  // `KeptBoxes::kStep`
    const Suppress& suppress = *node.as<Suppress>();
    const Size& classes = suppress.scores->dim(1);
    const Size& count = suppress.scores->dim(2);
    const Size& limit = node.result()->dim(2);
    KernelWriter out("suppress", tuning, "suppression.h");
    out.include("loops.h");
    const std::string boxes = out.input(suppress.boxes);
    const std::string scores = out.input(suppress.scores);
    const std::string result = out.output(node.result());
    const std::string threshold = out.expression(suppress.overlap_threshold);
    out.line("const auto admits = [&](auto score) {{ return {}; }};",
             suppress.score_threshold ? "score > " + out.expression(suppress.score_threshold) : "true");
    out.line("const i64 count = {};", out.size(count));
    out.line("const i64 limit = {};", out.size(limit));
    out.open("for (i64 row = begin; row < end; ++row) {");
    out.line(
        "suppress({} + natural_div(row, {}) * count * 4, {} + row * count, count, admits, {}, {} + row * limit, limit, "
        "task.scratch);",
        boxes, out.size(classes), scores, threshold, result);
    out.close();
    const Size kept_bytes = (limit + kPadding) * 5 * byte_width(suppress.boxes->dtype());
    return {out.finish({.units = suppress.scores->dim(0) * classes * min(limit, 1),
                        .operations = suppress.scores->count() * kSortingCost,
                        .scratch_bytes = count * 2 * kRankedBytes + kept_bytes})};
}

Launches emit_pool_regions(const Node& node, Tuning tuning) {
    using Method = PoolRegions::Method;
    constexpr i64 kTapBytes = 16;
    constexpr i64 kCostOfBin = 32;
    const PoolRegions& pool = *node.as<PoolRegions>();
    const Value* result = node.result();
    const bool sampled = pool.method != Method::kLargestPixel;
    const char* const family = sampled ? "roi_align" : "roi_pool";
    const std::string kernel = fmt::format("{}{}", family, pool.method == Method::kLargestSampleTerm ? "_max" : "");
    KernelWriter out(kernel, tuning, fmt::format("{}.h", family));
    const std::string images = images_text(out, out.input(pool.images), pool.images);
    const std::string pooled = images_text(out, out.output(node.result()), result);
    const std::string regions =
        fmt::format("{{{}, {}}}", out.input(pool.regions), out.expression(literal(result->dtype(), pool.scale)));
    out.line("{}<{}>(task, {}, {}, {}, begin, end);", kernel, result->dtype(), images, regions,
             sampled ? fmt::format("{{{}, {}}}, {}", pool.sampling_ratio, pool.aligned, pooled) : pooled + ", nullptr");
    const Size taps = pool.images->dim(1) + result->dim(2) * (pool.images->dim(2) + 1);
    return {out.finish({.units = result->dim(0),
                        .operations = result->count() * kCostOfBin,
                        .scratch_bytes = sampled ? taps * kTapBytes : 0})};
}

}  // namespace ingot
