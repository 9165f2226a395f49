// Suppression of boxes, and pooling of regions.
#include "ir/operations/detection.h"
#include "kernels/vision/suppression.h"

#include "backends/cpu/cpu_writer.h"

namespace ingot::cpu {
namespace {

/// An `Images` of kernels/vision/regions.h.
std::string images_text(CpuWriter& out, const std::string& pointer, const Value* value) {
    return fmt::format("{{{}, {}}}", pointer, out.sizes({value->dim(0), value->dim(3), value->dim(1), value->dim(2)}));
}

Launches emit_suppress(const Node& node, Tuning tuning) {
    constexpr i64 kCostOfScore = 32;
    const Suppress& suppress = *node.as<Suppress>();
    const Size& classes = suppress.scores->dim(1);
    const Size& count = suppress.scores->dim(2);
    const Size& limit = node.result()->dim(2);
    CpuWriter out("suppress", tuning, "vision/suppression.h");
    out.include("general/loops.h");
    const std::string boxes = out.input(suppress.boxes);
    const std::string scores = out.input(suppress.scores);
    const std::string result = out.output(node.result());
    const std::string threshold = out.expression(suppress.overlap_threshold);
    if (suppress.score_threshold) {
        out.line("const auto lowest = {};", out.expression(suppress.score_threshold));
    }
    out.line("const i64 count = {};", out.size(count));
    out.line("const i64 limit = {};", out.size(limit));
    out.open("for (i64 row = begin; row < end; ++row) {");
    out.line(
        "suppress<{}>({} + natural_div(row, {}) * count * 4, {} + row * count, count, {}, {}, {} + row * limit, limit, "
        "task.scratch);",
        suppress.scores->dtype(), boxes, out.size(classes), scores, suppress.score_threshold ? "&lowest" : "nullptr",
        threshold, result);
    out.close();
    const Size kept_bytes = (limit + host::kKeptStep) * 5 * byte_width(suppress.boxes->dtype());
    return {out.finish({.units = suppress.scores->dim(0) * classes * min(limit, 1),
                        .operations = suppress.scores->count() * kCostOfScore,
                        .scratch_bytes = count * 2 * i64{sizeof(host::Ranked)} + kept_bytes})};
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
    CpuWriter out(kernel, tuning, fmt::format("vision/{}.h", family));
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

}  // namespace

Methods boxes_methods() {
    return {plain_method("suppress", "suppress", emit_suppress),
            plain_method("regions", "pool_regions", emit_pool_regions)};
}

}  // namespace ingot::cpu
