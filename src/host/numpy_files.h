// NumPy's .npy and .npz.
#pragma once

#include "host/array.h"
#include "support/overwrite.h"

namespace ingot {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Of either byte order, in C or Fortran order.
Array parse_npy(std::string_view file);
std::vector<NamedArray> parse_npz(std::string_view file);

/// A type that NumPy lacks is refused.
std::string format_npz(const std::vector<NamedArray>& arrays);

extern const FileKind kNpzFile;

}  // namespace ingot
