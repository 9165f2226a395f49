#pragma once

#include "driver/compile.h"

namespace ingot {

/// Makes the library of detection operators. Only the options that say where and for what to build matter.
CompileResult compile_vision_library(const CompileOptions& options);

}  // namespace ingot
