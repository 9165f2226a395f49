// The vision library's kernels. This unit is compiled once for each instruction set.
#include "kernels/vision/position_sensitive.h"
#include "kernels/vision/roi_gradients.h"
#include "kernels/vision/suppression.h"
#include "tools/vision/library/step.h"
#include "tools/vision/library/threshold.h"

namespace ingot::INGOT_ISA {
namespace {

using vision::Step;

/// The scratch memory holds three `Ranked` for each box, and the memory of `KeptBoxes`.
template <class T>
void suppress_in_groups(const Task& task, const Step& step) {
    const i64 count = step.box_count;
    auto* const by_score = static_cast<Ranked*>(task.scratch);
    Ranked* const by_group = by_score + count;
    list_scores(static_cast<const T*>(step.scores), count, by_score);
    sort(by_score, by_score + count, count);
    for (i64 place = 0; place < count; ++place) {
        const i64 group = step.groups != nullptr ? step.groups[by_score[place].index] : 0;
        by_group[place] = {.key = static_cast<u64>(group), .index = place};
    }
    if (step.groups != nullptr) {
        sort(by_group, by_group + count, count);
    }
    for (i64 next = 0; next < count;) {
        KeptBoxes<T> survivors(by_group + 2 * count, count, rounded_down<T>(step.threshold));
        for (const u64 group = by_group[next].key; next < count && by_group[next].key == group; ++next) {
            i64& index = by_score[by_group[next].index].index;
            index = survivors.offer(static_cast<const T*>(step.boxes) + 4 * index) ? index : -1;
        }
    }
    i64 kept = 0;
    for (i64 place = 0; place < count; ++place) {
        step.kept[kept] = by_score[place].index;
        kept += static_cast<i64>(by_score[place].index >= 0);
    }
    *step.kept_count = kept;
}

template <class T>
Images<T> view(const vision::Planes& planes) {
    return {static_cast<T*>(planes.data), planes.count, planes.channels, planes.height, planes.width, true};
}

template <class T>
void to_channels_last(Images<const T> from, T* to, i64 begin, i64 end) {
    const i64 strips = ceil_div(from.pixels(), vision::kStagedPixels);
    for (i64 unit = begin; unit < end; ++unit) {
        const i64 image = unit / strips;
        const i64 pixel = unit % strips * vision::kStagedPixels;
        copy_transposed(from.at(image, pixel, 0), from.pixels(), to + (image * from.pixels() + pixel) * from.channels,
                        from.channels, from.channels, min(vision::kStagedPixels, from.pixels() - pixel));
    }
}

template <class T>
void compute(const Task& task, const Step& step, i64 begin, i64 end) {
    const Rois<T> regions{static_cast<const T*>(step.regions), static_cast<T>(step.scale)};
    const Sampling sampling{.ratio = step.sampling_ratio, .aligned = step.aligned};
    const SampledBins sampled{step.sampling_ratio};
    const Images<T> pooled = view<T>(step.pooled);
    const Images<const T> pooled_gradient = view<const T>(step.pooled);
    const Images<T> gradient = view<T>(step.images);
    Images<const T> images = view<const T>(step.images);
    if (step.channels_last != nullptr && step.kind != Step::Kind::kToChannelsLast) {
        images.data = static_cast<const T*>(step.channels_last);
        images.planar = false;
    }
    switch (step.kind) {
        using enum Step::Kind;
        case kSuppress: return suppress_in_groups<T>(task, step);
        case kToChannelsLast: return to_channels_last(images, static_cast<T*>(step.channels_last), begin, end);
        case kRoiAlign: return roi_align(task, images, regions, sampling, pooled, begin, end);
        case kRoiAlignBackward:
            return roi_align_backward<vision::kGradientChannels>(
                task, pooled_gradient, regions, sampling, gradient,
                reinterpret_cast<T*>(static_cast<char*>(task.scratch) + step.tap_bytes()), begin, end);
        case kRoiPool: return roi_pool(task, images, regions, pooled, step.argmax, begin, end);
        case kRoiPoolBackward:
            return roi_pool_backward(task, pooled_gradient, regions, step.argmax, gradient, begin, end);
        case kPsRoiAlign: return pool_by_position(task, images, regions, sampled, pooled, begin, end);
        case kPsRoiAlignBackward:
            return spread_by_position(task, pooled_gradient, regions, sampled, gradient, begin, end);
        case kPsRoiPool: return pool_by_position(task, images, regions, RoundedBins{}, pooled, begin, end);
        case kPsRoiPoolBackward:
            return spread_by_position(task, pooled_gradient, regions, RoundedBins{}, gradient, begin, end);
    }
}

}  // namespace

void vision_kernel(const Task& task, i64 begin, i64 end) {
    const Step& step = *static_cast<const Step*>(task.buffers[0]);
    (step.is_double ? compute<double> : compute<float>)(task, step, begin, end);
}

}  // namespace ingot::INGOT_ISA
