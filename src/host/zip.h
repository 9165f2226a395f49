// As much of the zip format as .npz files use.
#pragma once

#include <string>
#include <vector>

namespace ingot {

struct ZipEntry {
    std::string name;
    std::string content;
};

/// Stored and deflated entries, with or without the 64-bit extension. Throws `Error` for anything else.
std::vector<ZipEntry> read_zip(std::string_view file);

/// Stored entries with a fixed date, so that equal contents give equal bytes.
std::string write_zip(const std::vector<ZipEntry>& entries);

/// Whether it starts as what `write_zip` returns does. NumPy and archivers set other flags or dates.
bool is_own_zip(std::string_view file);

}  // namespace ingot
