#include "support/text.h"

#include <utf8/unchecked.h>

#include <algorithm>

namespace ingot {

bool is_listed(std::string_view text, std::string_view list) {
    while (!list.empty()) {
        const std::string_view word = list.substr(0, list.find(' '));
        if (word.ends_with('*') ? text.starts_with(word.substr(0, word.size() - 1)) : text == word) {
            return true;
        }
        list.remove_prefix(std::min(word.size() + 1, list.size()));
    }
    return false;
}

std::string_view trimmed(std::string_view text) {
    while (!text.empty() && is_blank(text.front())) {
        text.remove_prefix(1);
    }
    while (!text.empty() && is_blank(text.back())) {
        text.remove_suffix(1);
    }
    return text;
}

std::string lower_case(std::string_view text) {
    std::string result(text);
    for (char& letter : result) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
    std::vector<std::string_view> pieces;
    for (std::size_t end = text.find(separator); end != kNowhere; end = text.find(separator)) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + separator.size());
    }
    pieces.push_back(text);
    return pieces;
}

std::string without(std::string_view text, std::string_view part) {
    return join(split(text, part), "", [](std::string_view piece) { return piece; });
}

std::vector<std::string> words_of(std::string_view text, std::string_view separators) {
    std::vector<std::string> words;
    for (std::size_t end = 0, at = 0; (at = text.find_first_not_of(separators, end)) != kNowhere;) {
        end = text.find_first_of(separators, at);
        words.emplace_back(text.substr(at, end - at));
    }
    return words;
}

std::string inert(std::string_view text) {
    if (std::ranges::all_of(text, is_plain)) {
        return std::string(text);  // nearly all text, and a list of symbols has megabytes of it
    }
    std::string result;
    for (const char *at = text.data(), *end = at + text.size(); at != end;) {
        const char* next = at;
        const bool is_valid = utf8::find_invalid(at, at + std::min<std::ptrdiff_t>(end - at, 4)) != at;
        const u32 code = is_valid ? utf8::unchecked::next(next) : 0;
        const bool controls = code < 0x20 || (code >= 0x7F && code < 0xA0);
        const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
        result += controls || reorders ? fmt::format("\\x{:02x}", static_cast<u8>(*at)) : std::string(at, next);
        at = controls || reorders ? at + 1 : next;
    }
    return result;
}

std::string in_quotes(std::string_view text) { return "'" + inert(text) + "'"; }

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
