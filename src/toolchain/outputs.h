#pragma once

#include <functional>
#include <vector>

#include "support/files.h"

namespace ingot {

/// Throws unless the folder of `output` exists, and can be written to.
void check_output_folder(const Path& output);

/// The files of one compile, which appear together or not at all.
///
/// They gather in a hidden folder beside the output. That is where a full disk shows, and from there each is one
/// rename away from its place. A process that has the earlier library loaded keeps it.
class Outputs {
public:
    explicit Outputs(const Path& library);

    /// Where to write the file that is to have this name.
    Path add(const Path& file_name);
    /// Not moved, since it would then keep the group or the access rules of the folder that it was made in.
    void add_copy(const Path& file);
    /// For a file that other compiles contribute to. `merge` gets its present content, and none of them comes between.
    void add_merged(const Path& file_name, std::function<std::string(std::string_view earlier)> merge);

    /// Returns the files in the order that they were added. If it throws, the earlier files are as they were.
    std::vector<Path> publish();

private:
    struct File {
        Path name;
        std::function<std::string(std::string_view)> merge;
    };

    Path staged(const File& file) const;
    Path backup(const File& file) const;
    void prepare(const File& file) const;
    void restore(const File& file) const;

    Path folder_;  // empty for the current one
    TemporaryFolder stage_;
    std::vector<File> files_;
};

}  // namespace ingot
