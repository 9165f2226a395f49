// The operations on boxes that detectors need.
#pragma once

#include "ir/graph/graph.h"

namespace ingot {

/// Non-maximum suppression of `boxes [batch, count, 4]`, lower corner first, by `scores [batch, classes, count]`. Each
/// row of the result `[batch, classes, limit]` has the indices that survive, best first, and then -1.
struct Suppress final : Operation {
    Value* boxes = nullptr;
    Value* scores = nullptr;
    Expr overlap_threshold;
    Expr score_threshold;  // may be empty

    INGOT_OPERATION("suppress", boxes, scores, overlap_threshold, score_threshold)
    bool fits(const Node& node) const override;
};

/// Channels last: `images [batch, height, width, channels]` gives `[regions, rows, columns, channels]`. A row of
/// `regions` is an image's index and the corners x1, y1, x2, y2, which `scale` turns into pixels.
struct PoolRegions final : Operation {
    enum class Method : u8 { kMeanOfSamples, kLargestSampleTerm, kLargestPixel };

    Value* images = nullptr;
    Value* regions = nullptr;
    double scale = 1;
    Method method = Method::kMeanOfSamples;
    i64 sampling_ratio = 0;  // these two are `Sampling` in kernels/vision/roi_align.h
    bool aligned = false;

    INGOT_OPERATION("pool_regions", images, regions, scale, method, sampling_ratio, aligned)
    bool fits(const Node& node) const override;
};

}  // namespace ingot
