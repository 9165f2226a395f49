#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "support/bytes.h"

namespace ingot {

using Path = std::filesystem::path;

/// Text is UTF-8 everywhere in Ingot. These convert at the edge to the operating system.
Path path_from_utf8(std::string_view text);
std::string to_utf8(const Path& path);

std::string quoted_path(const Path& path);
std::string lower_case_extension(const Path& path);

/// Whether it is a regular file. One that cannot be asked about is not.
bool is_file(const Path& path);

/// What is in the folder, in order; nothing if it cannot be read.
std::vector<Path> paths_in(const Path& folder);

/// Maps a whole file, read-only.
Bytes map_file(const Path& path);

void write_file(const Path& path, std::span<const std::string_view> pieces);
void write_file(const Path& path, std::string_view content);

/// Moves `source` to the place of `destination` in one step, so that readers see the old file or the new one.
void publish_file(const Path& source, const Path& destination);

Path executable_path();

/// A new private folder that is removed, with its content, at the end of the scope. If the process is killed first,
/// the next one that makes such a folder in the same place removes it.
class TemporaryFolder {
public:
    /// In the system's place for temporary files.
    TemporaryFolder();
    /// Hidden inside `parent`, so that its files can be renamed into `parent`.
    explicit TemporaryFolder(const Path& parent);
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    const Path& path() const { return path_; }

private:
    std::error_code create(const Path& parent, std::string_view prefix);

    Path path_;
    std::shared_ptr<void> claim_;
};

}  // namespace ingot
