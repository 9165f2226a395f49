// The one rule by which every command decides whether it may replace a file.
#pragma once

#include <functional>
#include <vector>

#include "support/files.h"

namespace ingot {

/// Something that Ingot writes. The code that writes it defines it.
struct FileKind {
    const char* name;  // "a header"
    /// Whether this release or an earlier one wrote `content` as such a file.
    std::function<bool(std::string_view content)> recognises;
};

/// A file is replaced only if it is empty, or Ingot made it as the same kind, or the user insists. An input never is.
struct OverwriteRule {
    std::vector<Path> inputs;
    bool force = false;

    /// Throws `Error` unless `file` may be written. A command asks for all its files before it writes the first.
    void check(const Path& file, const FileKind& kind, std::string_view way_out = "choose another name") const;
};

/// Writes the one file of a command, which appears whole or not at all. A link, a pipe or a device is written through.
void write_output(const Path& file, std::string_view content);

}  // namespace ingot
