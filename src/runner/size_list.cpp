#include "runner/size_list.h"

#include <algorithm>
#include <charconv>

namespace ingot {
namespace {

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace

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
        const std::string_view word = trimmed(text.substr(0, end));
        const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), sizes.emplace_back());
        if (error != std::errc() || stop != word.data() + word.size() || sizes.back() < 0) {
            return std::nullopt;
        }
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return sizes;
}

}  // namespace ingot
