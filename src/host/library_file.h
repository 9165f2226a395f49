// What can be learnt about a library from its bytes, without loading it.
#pragma once

#include "support/files.h"

namespace ingot {

/// Whether the file starts as an ELF, PE, Mach-O or WebAssembly image, or an archive, does.
bool is_library_file(const Path& path);
bool is_static_library(const Path& path);

/// The JSON that the compiler put in it. Throws if there is none.
std::string description_text(const Path& library);

}  // namespace ingot
