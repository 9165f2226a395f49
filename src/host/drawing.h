// Drawing what a detector found on the picture that it was given.
#pragma once

#include "host/feeds.h"
#include "host/labels.h"
#include "support/overwrite.h"

namespace ingot {

struct DrawingOptions {
    double threshold = 0.5;  // the least score that is drawn
    Labels labels;
};

/// The bytes of a PNG file. The outputs are told apart by shape and type: boxes `[n, 4]` in pixels, integer labels
/// `[n]`, scores `[n]`, and masks `[n, 1, height, width]`. Throws unless there are a picture and boxes.
std::string draw_detections(const Feeds& feeds, const std::vector<NamedArray>& outputs, const DrawingOptions& options);

extern const FileKind kDrawing;

}  // namespace ingot
