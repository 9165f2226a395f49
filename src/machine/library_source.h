// What the code generator hands to the toolchain. Neither knows the other.
#pragma once

#include <string>
#include <vector>

#include "machine/gpu_options.h"
#include "machine/machine.h"
#include "support/bytes.h"

namespace ingot {

struct SourceUnit {
    std::string file_name;
    std::string text;
    Variant variant;
    bool reusable = false;  // the same for every model, so its object is worth caching
    bool is_tuned = false;  // only an instance that has chosen its variant runs it
};

/// What goes beside a .wasm file, in the place of a header.
struct WebSource {
    std::string script;
    std::string types;
    std::vector<std::string> forms;  // the variants, each of which is linked by itself
};

struct LibrarySource {
    std::string name;
    std::vector<SourceUnit> units;  // at least one; each may include embedded files, by their path from the root
    std::vector<Bytes> weights;     // the pieces of the array `NAME_weights`
    std::string weight_file;        // unless empty, the pieces go to this file beside the library instead
    std::string description;        // JSON for `ingot inspect`
    std::string header;
    std::vector<std::string> exports;
    GpuSource gpu;
    WebSource web;
};

}  // namespace ingot
