// The functions of include/ingot/vision.h.
#pragma GCC visibility push(default)
#include "include/ingot/vision.h"
#pragma GCC visibility pop
#include "tools/vision/library/call.h"

namespace ingot::vision {
namespace {

i32 serve(ingot_instance* instance, const Request& request, ingot_error* error) {
    const auto work = [](Run& run, Status& status, const void* context) {
        const Request& given = *static_cast<const Request*>(context);
#ifdef INGOT_WITH_GPU
        if (run.gpu != nullptr) {
            return work_on_gpu(run, status, given);
        }
#endif
        Call call(run, status, given);
        return call.read_tensors() && call.compute();
    };
    return perform(kProgram, instance, work, &request, error);
}

i32 pool(ingot_instance* instance, const Step& step, const ingot_tensor* images, const ingot_tensor* regions,
         const ingot_tensor* pooled, const ingot_tensor* argmax, ingot_error* error) {
    return serve(instance, {.step = step, .images = images, .pooled = pooled, .regions = regions, .argmax = argmax},
                 error);
}

}  // namespace
}  // namespace ingot::vision

using namespace ingot::vision;

int32_t ingot_vision_create(const ingot_options* options, ingot_instance** instance, ingot_error* error) {
    return ingot::runtime::create(kProgram, options, instance, error);
}

void ingot_vision_destroy(ingot_instance* instance){INGOT_DESTROY(kProgram, instance)}

int32_t ingot_vision_nms(ingot_instance* instance, const ingot_tensor* boxes, const ingot_tensor* scores,
                         double iou_threshold, ingot_tensor* kept, int64_t* kept_count, ingot_error* error) {
    const Step step{.kind = Kind::kSuppress, .threshold = iou_threshold, .kept_count = kept_count};
    return serve(instance, {.step = step, .boxes = boxes, .scores = scores, .kept = kept}, error);
}

int32_t ingot_vision_batched_nms(ingot_instance* instance, const ingot_tensor* boxes, const ingot_tensor* scores,
                                 const ingot_tensor* groups, double iou_threshold, ingot_tensor* kept,
                                 int64_t* kept_count, ingot_error* error) {
    const Step step{.kind = Kind::kSuppress, .threshold = iou_threshold, .kept_count = kept_count};
    return serve(instance,
                 {.step = step, .boxes = boxes, .scores = scores, .groups = groups, .kept = kept, .needs_groups = true},
                 error);
}

int32_t ingot_vision_roi_align(ingot_instance* instance, const ingot_tensor* images, const ingot_tensor* regions,
                               double spatial_scale, int32_t sampling_ratio, int32_t aligned, ingot_tensor* pooled,
                               ingot_error* error) {
    const Step step{
        .kind = Kind::kRoiAlign, .scale = spatial_scale, .sampling_ratio = sampling_ratio, .aligned = aligned != 0};
    return pool(instance, step, images, regions, pooled, nullptr, error);
}

int32_t ingot_vision_roi_align_backward(ingot_instance* instance, const ingot_tensor* pooled_gradient,
                                        const ingot_tensor* regions, double spatial_scale, int32_t sampling_ratio,
                                        int32_t aligned, ingot_tensor* images_gradient, ingot_error* error) {
    const Step step{.kind = Kind::kRoiAlignBackward,
                    .scale = spatial_scale,
                    .sampling_ratio = sampling_ratio,
                    .aligned = aligned != 0};
    return pool(instance, step, images_gradient, regions, pooled_gradient, nullptr, error);
}

int32_t ingot_vision_roi_pool(ingot_instance* instance, const ingot_tensor* images, const ingot_tensor* regions,
                              double spatial_scale, ingot_tensor* pooled, ingot_tensor* argmax, ingot_error* error) {
    return pool(instance, {.kind = Kind::kRoiPool, .scale = spatial_scale}, images, regions, pooled, argmax, error);
}

int32_t ingot_vision_roi_pool_backward(ingot_instance* instance, const ingot_tensor* pooled_gradient,
                                       const ingot_tensor* regions, const ingot_tensor* argmax,
                                       ingot_tensor* images_gradient, ingot_error* error) {
    return pool(instance, {.kind = Kind::kRoiPoolBackward}, images_gradient, regions, pooled_gradient, argmax, error);
}

int32_t ingot_vision_ps_roi_align(ingot_instance* instance, const ingot_tensor* images, const ingot_tensor* regions,
                                  double spatial_scale, int32_t sampling_ratio, ingot_tensor* pooled,
                                  ingot_error* error) {
    const Step step{.kind = Kind::kPsRoiAlign, .scale = spatial_scale, .sampling_ratio = sampling_ratio};
    return pool(instance, step, images, regions, pooled, nullptr, error);
}

int32_t ingot_vision_ps_roi_align_backward(ingot_instance* instance, const ingot_tensor* pooled_gradient,
                                           const ingot_tensor* regions, double spatial_scale, int32_t sampling_ratio,
                                           ingot_tensor* images_gradient, ingot_error* error) {
    const Step step{.kind = Kind::kPsRoiAlignBackward, .scale = spatial_scale, .sampling_ratio = sampling_ratio};
    return pool(instance, step, images_gradient, regions, pooled_gradient, nullptr, error);
}

int32_t ingot_vision_ps_roi_pool(ingot_instance* instance, const ingot_tensor* images, const ingot_tensor* regions,
                                 double spatial_scale, ingot_tensor* pooled, ingot_error* error) {
    return pool(instance, {.kind = Kind::kPsRoiPool, .scale = spatial_scale}, images, regions, pooled, nullptr, error);
}

int32_t ingot_vision_ps_roi_pool_backward(ingot_instance* instance, const ingot_tensor* pooled_gradient,
                                          const ingot_tensor* regions, double spatial_scale,
                                          ingot_tensor* images_gradient, ingot_error* error) {
    const Step step{.kind = Kind::kPsRoiPoolBackward, .scale = spatial_scale};
    return pool(instance, step, images_gradient, regions, pooled_gradient, nullptr, error);
}
