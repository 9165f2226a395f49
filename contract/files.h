#pragma once

namespace ingot::runtime {

/// The bytes before the description in a library. After them come 16 decimal digits of its length, and the JSON.
constexpr const char* kDescriptionMarker = "\x7fIngot description\x1a";

/// A weight file is its signature, zeros up to this length, the weights, and padding.
constexpr int kWeightFileHeaderBytes = 4096;
constexpr int kWeightFilePaddingBytes = 64;  // a kernel may read one vector past the end

}  // namespace ingot::runtime
