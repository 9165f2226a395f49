// Weights as whole multiples of a scale: `(code - zero) * scale`.
#pragma once

#include "backends/common/weight_formats.h"

namespace ingot {

/// A run is `block` neighbours along the depth, or what is left of it. Each has a scale and a zero.
struct Codes {
    int bits = 8;
    i64 block = 0;
    bool in_halves = false;     // each scale is a float16, and each weight is rounded to one
    std::vector<i8> values;     // one for each weight
    std::vector<float> scales;  // `[any, blocks, width]`
    std::vector<i8> zeros;      // the same

    bool has_zeros() const;
    i64 stored_bytes() const;
};

/// The codes that give back every bit of the weights, if they are those of a quantized tensor.
std::optional<Codes> exact_codes(const Tensor& floats, Lines lines);

/// The nearest bytes, where one scale for the whole depth maps the largest weight to 127.
Codes nearest_codes(const Tensor& floats, Lines lines);

}  // namespace ingot
