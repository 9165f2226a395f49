// A weight file is its signature, zeros up to `kWeightFileHeaderBytes`, the weights, and padding.
#pragma once

namespace ingot::runtime {

constexpr int kWeightFileHeaderBytes = 4096;
constexpr int kWeightFilePaddingBytes = 64;  // a kernel may read one vector past the end

}  // namespace ingot::runtime
