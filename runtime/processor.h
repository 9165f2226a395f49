#pragma once

#include "kernels/base.h"

namespace ingot::runtime {

/// In rising order of preference. A tuned kernel has one variant for each that the library was compiled for.
enum InstructionSet : u8 { kBaseline, kAvx2, kAvx512, kInstructionSetCount };

const char* name_of(InstructionSet set);

/// Whether this processor and its operating system can run the set.
bool is_usable(InstructionSet set);

/// Whether a usable set has a dot product of bytes here: AVX-VNNI, AVX-512 VNNI, or Arm's.
bool has_dot_product(InstructionSet set);

}  // namespace ingot::runtime
