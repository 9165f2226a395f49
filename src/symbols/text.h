// Text helpers. Letters and digits are ASCII's, whatever the locale.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/basics.h"

namespace ingot::symbols {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kReplacement = "\xEF\xBF\xBD";  // U+FFFD

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_letter(char letter) { return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'); }
constexpr bool is_word(char letter) { return is_letter(letter) || is_digit(letter) || letter == '_'; }
constexpr bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }
constexpr bool is_ascii(char letter) { return static_cast<u8>(letter) < 0x80; }

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != kNowhere; }

/// Removes `prefix` from `text` if it is there.
inline bool consume(std::string_view& text, std::string_view prefix) {
    const bool found = text.starts_with(prefix);
    text.remove_prefix(found ? prefix.size() : 0);
    return found;
}

/// Whether `text` is one of the space-separated words of `list`. A word that ends in `*` stands for any ending.
bool is_listed(std::string_view text, std::string_view list);

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
std::string without(std::string_view text, std::string_view part);
std::string without_blanks(std::string_view text);
std::vector<std::string_view> split(std::string_view text, std::string_view separator);

/// The last part of a path, written for any system.
std::string_view file_name_of(std::string_view path);

/// The whole of `text` as a number.
std::optional<u64> number_from(std::string_view text, int base = 10);

/// "100,000".
std::string with_commas(u64 number);

/// Valid UTF-8 without control characters, so safe on a terminal and in JSON.
std::string printable(std::string_view text);

/// A text file as UTF-8 with "\n" between lines. Reads UTF-8, UTF-16 and UTF-32, with or without a byte-order mark.
/// Any other code page keeps its ASCII, which is all that symbols are written in, and the other bytes become U+FFFD.
std::string decode_text(std::string_view bytes);

}  // namespace ingot::symbols
