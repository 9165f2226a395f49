/* The functions of the library that `ingot vision` makes: torchvision's detection operators, with its semantics and
 * layouts. C99 or C++.
 *
 * Tensors are compact, and in host memory or on the instance's GPU. All the floating-point ones of a call are float32,
 * or all are float64. The caller allocates every result, which must not overlap another tensor, and its shape tells the
 * pooled size. Every function that can fail returns 0 on success, and `error` may be NULL. After an error a result's
 * content is unspecified and the instance stays usable. Results do not depend on the number of threads; on a GPU,
 * gradients are summed in no fixed order.
 *
 *     images   [batch, channels, height, width]
 *     regions  [count, 5]: an index into the batch, then x1, y1, x2, y2, which `spatial_scale` turns into pixels
 *     pooled   [count, channels, rows, columns]; the position-sensitive functions have channels / (rows * columns)
 *
 * A batch index out of range, or a corner of a region that is not finite, is INGOT_INVALID_INPUT. */
#ifndef INGOT_VISION_H
#define INGOT_VISION_H

#include "abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Starts the threads. `options` may be NULL. An instance runs one call at a time. */
int32_t ingot_vision_create(const ingot_options* options, ingot_instance** instance, ingot_error* error);

/* Stops the threads and frees the working memory. NULL is allowed. */
void ingot_vision_destroy(ingot_instance* instance);

/* Non-maximum suppression of `boxes [count, 4]` (x1, y1, x2, y2) by `scores [count]`. The first `*kept_count` elements
 * of the int64 `kept [count]` get the indices that survive, highest score first; equal scores go to the lower index. */
int32_t ingot_vision_nms(ingot_instance* instance, const ingot_tensor* boxes, const ingot_tensor* scores,
                         double iou_threshold, ingot_tensor* kept, int64_t* kept_count, ingot_error* error);

/* The same, where a box suppresses only those with the same number in the int64 `groups [count]`. */
int32_t ingot_vision_batched_nms(ingot_instance* instance, const ingot_tensor* boxes, const ingot_tensor* scores,
                                 const ingot_tensor* groups, double iou_threshold, ingot_tensor* kept,
                                 int64_t* kept_count, ingot_error* error);

/* Each bin is the mean of `sampling_ratio` squared bilinear samples, or of about one for each pixel if that is 0 or
 * less. `aligned` shifts the regions back by half a pixel. */
int32_t ingot_vision_roi_align(ingot_instance* instance, const ingot_tensor* images, const ingot_tensor* regions,
                               double spatial_scale, int32_t sampling_ratio, int32_t aligned, ingot_tensor* pooled,
                               ingot_error* error);

/* Each backward function overwrites the whole of `images_gradient`. */
int32_t ingot_vision_roi_align_backward(ingot_instance* instance, const ingot_tensor* pooled_gradient,
                                        const ingot_tensor* regions, double spatial_scale, int32_t sampling_ratio,
                                        int32_t aligned, ingot_tensor* images_gradient, ingot_error* error);

/* Each bin is its largest pixel. `argmax` may be NULL; it is int32 and shaped like `pooled`, and gets `y * width + x`
 * of that pixel, or -1. */
int32_t ingot_vision_roi_pool(ingot_instance* instance, const ingot_tensor* images, const ingot_tensor* regions,
                              double spatial_scale, ingot_tensor* pooled, ingot_tensor* argmax, ingot_error* error);

int32_t ingot_vision_roi_pool_backward(ingot_instance* instance, const ingot_tensor* pooled_gradient,
                                       const ingot_tensor* regions, const ingot_tensor* argmax,
                                       ingot_tensor* images_gradient, ingot_error* error);

/* Position-sensitive: bin (y, x) of channel c reads only the images' channel `(c * rows + y) * columns + x`. */
int32_t ingot_vision_ps_roi_align(ingot_instance* instance, const ingot_tensor* images, const ingot_tensor* regions,
                                  double spatial_scale, int32_t sampling_ratio, ingot_tensor* pooled,
                                  ingot_error* error);

int32_t ingot_vision_ps_roi_align_backward(ingot_instance* instance, const ingot_tensor* pooled_gradient,
                                           const ingot_tensor* regions, double spatial_scale, int32_t sampling_ratio,
                                           ingot_tensor* images_gradient, ingot_error* error);

/* Position-sensitive, and each bin is the mean of its pixels. */
int32_t ingot_vision_ps_roi_pool(ingot_instance* instance, const ingot_tensor* images, const ingot_tensor* regions,
                                 double spatial_scale, ingot_tensor* pooled, ingot_error* error);

int32_t ingot_vision_ps_roi_pool_backward(ingot_instance* instance, const ingot_tensor* pooled_gradient,
                                          const ingot_tensor* regions, double spatial_scale,
                                          ingot_tensor* images_gradient, ingot_error* error);

#ifdef __cplusplus
}
#endif

#endif
