// Linking for WebAssembly, and the files that such a library consists of.
#pragma once

#include "support/overwrite.h"
#include "toolchain/link.h"
#include "toolchain/outputs.h"

namespace ingot {

/// Throws unless the module `output`, its script and its types may be written.
void check_web_files(const Path& output, const OverwriteRule& rule);

/// Links each form of the code, and puts them into one file with `description` and the weights. Returns that file.
Path link_web_module(const LinkJob& job, const LibrarySource& source, const std::string& description,
                     const Toolchain& toolchain);

void add_script_and_types(const WebSource& source, const Path& output, Outputs& outputs);

}  // namespace ingot
