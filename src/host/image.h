// From a PNG or JPEG file to a model's input.
#pragma once

#include <array>
#include <optional>

#include "host/array.h"

namespace ingot {

struct ImageOptions {
    i64 height = -1;  // -1: what the model fixes, or else the picture's own
    i64 width = -1;
    std::optional<float> white;     // default: 1 for a float input, 255 for uint8
    std::vector<float> mean = {0};  // one for all channels, or one for each
    std::vector<float> deviation = {1};
    std::array<float, 3> background = {1, 1, 1};  // under the clear parts, unless the input takes alpha
};

bool is_image(std::string_view file);

/// Turns the picture upright, and gives it the port's channels, size and axis order: [1,] C, H, W or [1,] H, W, C.
Array image_input(std::string_view file, const ingot_port& port, const ImageOptions& options);

}  // namespace ingot
