#pragma once

#include <map>

#include "support/overwrite.h"

namespace ingot {

/// The folder of `--emit-source`. Its files gather in memory, since none is written unless all may be.
class SourceFolder {
public:
    /// Keeps nothing if `folder` is empty.
    SourceFolder(Path folder, OverwriteRule rule) : folder_(std::move(folder)), rule_(std::move(rule)) {}

    bool is_wanted() const { return !folder_.empty(); }
    void add(const Path& name, std::string_view text);
    /// Writes what was added since the last call.
    void write();

private:
    Path folder_;
    OverwriteRule rule_;
    std::map<Path, std::string> waiting_;
};

}  // namespace ingot
