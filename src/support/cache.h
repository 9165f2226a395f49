#pragma once

#include <functional>
#include <vector>

#include "support/basics.h"
#include "support/files.h"

namespace ingot {

/// Sixteen hexadecimal digits, to notice damage and mix-ups. It is no defence against intent.
std::string checksum_of(std::string_view bytes);

/// Folders of files by key, shared by threads and processes. An entry appears in one step, with a list of its files'
/// checksums, and is made again if they no longer fit. Past the limit, those that were used longest ago go.
class Cache {
public:
    using Action = std::function<void(const Path& folder)>;

    /// An empty `folder` means the user's own cache. One that is not private and writable costs time, and a warning.
    /// `shelf` is the subfolder, and its number the version of all that lies in it.
    Cache(const Path& folder, const char* shelf, i64 limit, std::function<void(const std::string&)> warn);

    /// One that shares nothing, and keeps its entries only in private temporary folders.
    Cache() = default;

    /// Calls `use` on the entry, which nobody removes meanwhile. If there is none, `make` first fills an empty folder.
    void get(const std::string& key, const Action& make, const Action& use);

    /// Removes the entries of a cache that shares nothing. Windows keeps a library that is loaded until the cache goes.
    void erase_traces();

private:
    bool is_usable() const;
    bool use_if_intact(const Path& entry, const Action& use) const;
    TemporaryFolder& new_folder();
    void trim(const Path& kept) const;

    Path root_;
    i64 limit_ = 0;
    std::function<void(const std::string&)> warn_;           // null if it shares nothing
    std::vector<std::unique_ptr<TemporaryFolder>> folders_;  // entries that could not be stored, and may be in use
};

/// Why nothing can be kept in the user's own cache, and what to do. Empty if all is well.
std::string cache_problem();

/// Provides a small `file` from the user's own cache, or by calling `make`. `key` must determine its content.
void make_or_reuse(const std::string& key, const Path& file, const std::function<void()>& make);

}  // namespace ingot
