#pragma once

#include <functional>

#include "toolchain/outputs.h"
#include "toolchain/target.h"
#include "toolchain/toolchain.h"

namespace ingot {

struct BuildOptions {
    Target target;
    Path output;         // its extension tells whether the library is static
    Path source_folder;  // keeps the generated C++, unless empty
    std::function<void(i64 done, i64 total)> progress;
    Arguments sanitizer;  // flags for Clang; the host program brings the runtime
};

/// Clang's flags for `--sanitize NAME`. None if the name is empty.
Arguments sanitizer_flags(const std::string& name, const Target& target);

/// Compiles and links, and then puts the library and its companions in place. Returns the files, the library first.
std::vector<Path> build_library(const LibrarySource& source, const Toolchain& toolchain, const BuildOptions& options);

/// The bytes before the description in a library. After them come 16 decimal digits of its length, and the JSON.
constexpr std::string_view kDescriptionMarker = "\x7fIngot description\x1a";

}  // namespace ingot
