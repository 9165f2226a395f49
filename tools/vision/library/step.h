// What the vision library's functions, compiled once, hand to its kernels, compiled for each instruction set.
#pragma once

#include "contract/task.h"

namespace ingot::vision {

constexpr i64 kStagedPixels = 256;     // in a unit of kToChannelsLast
constexpr i64 kGradientChannels = 16;  // in a unit of kRoiAlignBackward

struct Planes {
    void* data = nullptr;
    i64 count = 0;
    i64 channels = 0;
    i64 height = 0;
    i64 width = 0;

    i64 elements() const { return count * channels * height * width; }
};

/// The only buffer of each launch.
struct Step {
    enum class Kind : u8 {
        kSuppress,
        kToChannelsLast,
        kRoiAlign,
        kRoiAlignBackward,
        kRoiPool,
        kRoiPoolBackward,
        kPsRoiAlign,
        kPsRoiAlignBackward,
        kPsRoiPool,
        kPsRoiPoolBackward,
    };

    Kind kind = Kind::kSuppress;
    bool is_double = false;

    Planes images;                  // or their gradient
    Planes pooled;                  // likewise
    void* channels_last = nullptr;  // a copy of the images, if there is one
    const void* regions = nullptr;
    i32* argmax = nullptr;
    double scale = 1;
    i64 sampling_ratio = 0;
    bool aligned = false;

    const void* boxes = nullptr;
    const void* scores = nullptr;
    const i64* groups = nullptr;
    i64 box_count = 0;
    double threshold = 0;
    i64* kept = nullptr;
    i64* kept_count = nullptr;

    /// What `for_each_bin` needs, in whole cache lines.
    i64 tap_bytes() const { return (16 * (images.height + pooled.width * (images.width + 1)) + 63) / 64 * 64; }
};

}  // namespace ingot::vision
