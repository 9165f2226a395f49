#include "host/size_list.h"

#include <algorithm>

#include "support/text.h"

namespace ingot {

std::optional<std::vector<i64>> parse_sizes(std::string_view text) {
    text = trimmed(text);
    if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')'))) {
        text = trimmed(text.substr(1, text.size() - 2));
    } else if (text.empty() || text.ends_with('x') || text.ends_with('X')) {
        return std::nullopt;
    }
    std::vector<i64> sizes;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find_first_of("xX,"), text.size());
        if (sizes.emplace_back(number_from<i64>(trimmed(text.substr(0, end))).value_or(-1)) < 0) {
            return std::nullopt;
        }
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return sizes;
}

}  // namespace ingot
