#include "host/labels.h"

#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/text.h"

namespace ingot {
namespace {

/// A config.json, a list in JSON, or Python's print of a dictionary. Some of them have a line for each class.
bool is_structured(std::string_view text) {
    return (text.starts_with('{') && text.ends_with('}') && contains(text, ":")) ||
           (text.starts_with('[') && nlohmann::json::accept(text));
}

}  // namespace

Labels::Labels(const Path& file) : file_(file) {
    const std::string text = decode_text(map_file(file).view());
    for (const std::string_view line : split(text, "\n")) {
        if (contains(line, kReplacement)) {
            fail("{}, line {}: the text is not UTF-8; save the labels in that encoding", quoted_path(file),
                 count() + 1);
        }
        names_.emplace_back(trimmed(line));
    }
    while (!names_.empty() && names_.back().empty()) {
        names_.pop_back();
    }
    if (is_structured(trimmed(text))) {
        fail(
            "{} is JSON or the like, not a list of labels; give a text file with one name on each line, in the order "
            "of the classes (a config.json has them under id2label)",
            quoted_path(file));
    }
}

void Labels::require_count_among(const std::vector<i64>& class_counts) const {
    if (std::ranges::count(class_counts, count()) == 0) {
        fail("{} has {} labels, but the model gives scores for {} classes; it needs one line for each, with no heading",
             quoted_path(file_), count(), join(class_counts, " or "));
    }
}

const std::string& Labels::name_of(double number) const {
    if (!(number >= 0 && number < static_cast<double>(count()))) {
        fail("{} has {} labels, but the model found class {}; it needs one line for each class, from 0",
             quoted_path(file_), count(), number);
    }
    return names_[static_cast<i64>(number)];
}

}  // namespace ingot
