#pragma once

#include "print/library.h"

namespace ingot {

/// The library of include/ingot/vision.h. Its code is written by hand, under runtime/vision.
LibrarySource generate_vision_library(const CodegenOptions& options);

}  // namespace ingot
