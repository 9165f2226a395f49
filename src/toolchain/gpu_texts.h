// From one source of GPU kernels to the two texts that drivers take: PTX, and OpenCL C.
#pragma once

#include "machine/gpu_options.h"
#include "toolchain/compilation.h"

namespace ingot {

/// The job whose output is the PTX. It refers to `source`.
Compilation ptx_compilation(const GpuSource& source);

/// `source` with the files that it includes, which an OpenCL driver cannot reach.
std::string opencl_text(const GpuSource& source);

/// A C++ unit that defines the arrays of `source`. Its PTX, if any, must have been compiled into `folder`.
std::string gpu_text_definitions(const GpuSource& source, const Path& folder);

}  // namespace ingot
