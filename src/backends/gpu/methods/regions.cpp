// RoiAlign: a thread for each channel of each bin, so that a warp reads neighbouring channels of one pixel.
#include "ir/operations/detection.h"

#include "backends/gpu/gpu_writer.h"

namespace ingot::gpu {
namespace {

const char* why_not_averaged(const Node& node) {
    return node.as<PoolRegions>()->method == PoolRegions::Method::kMeanOfSamples ? nullptr : "it takes a maximum";
}

Launches emit_pool_regions(const Node& node) {
    constexpr i64 kCostOfBin = 32;
    const PoolRegions& pool = *node.as<PoolRegions>();
    const Shape& shape = node.result()->shape();
    const Shape& images = pool.images->shape();
    const Size count = node.result()->count();
    GpuWriter out("roi_align", kThreads, "sampling.h");
    const Shape at = delinearize(out.each_element(count), shape);
    const std::string result = out.output(node.result());
    const auto given = [&](i64 position) { return load(pool.regions, Shape{at[0], position}); };
    const auto corner = [&](i64 position) { return given(position) * pool.scale; };
    const auto require = [&](const std::string& condition, const char* message, const std::string& shown) {
        out.line("if (!({})) {{\nraise_fault({}, {});\n{}[element] = 0;\nreturn;\n}}", condition, out.fault(message),
                 shown, result);
    };

    // As `Rois::read` in kernels/vision/regions.h.
    const std::string image = out.expression(given(0));
    const std::string image_count = out.size(images[0]);
    require(fmt::format("{0} > -1 && {0} < (float){1}", image, image_count),
            "a region's batch index is {}, but the batch has {} images",
            fmt::format("i64_of_float({}), {}", image, image_count));
    const std::string distance = out.expression(abs(corner(1)) + abs(corner(2)) + abs(corner(3)) + abs(corner(4)));
    require(distance + " < 0x1p40F", "region {} has a corner that is NaN, infinite or beyond 2^40 pixels",
            out.size(at[0]) + ", 0");

    const auto write_samples = [&](const char* name, i64 axis, i64 low) {
        const std::vector<std::string> arguments{out.expression(corner(low)), out.expression(corner(low + 2)),
                                                 out.size(at[axis]), out.narrowed(shape[axis]),
                                                 out.narrowed(images[axis])};
        out.line("const Samples {} = sample_axis({}, {}, {});", name, join(arguments), pool.sampling_ratio,
                 pool.aligned);
    };
    write_samples("down", 1, 2);
    write_samples("across", 2, 1);
    const std::vector<std::string> parts{out.input(pool.images), out.size(images[1] * images[2] * images[3]),
                                         out.size(at[3]), out.size(images[3])};
    out.line("{}[element] = mean_of_samples(&down, &across, {} + (i64){} * {} + {}, {});", result, parts[0], image,
             parts[1], parts[2], parts[3]);
    return {out.finish_elements(count, count * kCostOfBin)};
}

}  // namespace

Methods regions_methods() { return {device_method("roi_align", "pool_regions", emit_pool_regions, why_not_averaged)}; }

}  // namespace ingot::gpu
