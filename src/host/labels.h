// The names of a model's classes, from the file of `--labels`.
#pragma once

#include <vector>

#include "support/basics.h"
#include "support/files.h"

namespace ingot {

class Labels {
public:
    Labels() = default;
    /// One name on each line. Blanks around a name and empty last lines do not count.
    explicit Labels(const Path& file);

    bool are_given() const { return !file_.empty(); }
    i64 count() const { return length(names_); }

    /// Throws unless the names are as many as the classes of one of the outputs.
    void require_count_among(const std::vector<i64>& class_counts) const;
    /// Throws if the file has no line for this class.
    const std::string& name_of(double number) const;

private:
    Path file_;
    std::vector<std::string> names_;
};

}  // namespace ingot
