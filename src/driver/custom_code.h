#pragma once

#include <map>

#include "toolchain/build.h"

namespace ingot {

/// Builds the files of `--op` with none of the model's code. Throws `Error`, with Clang's or the linker's words, if one
/// does not build. So a failed build is the user's fault only if this fails too.
void check_custom_code(const std::map<std::string, Path>& files, const std::vector<Variant>& sets,
                       const Toolchain& toolchain, const BuildOptions& library);

}  // namespace ingot
