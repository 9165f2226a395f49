// Text helpers. Letters and digits are ASCII's, whatever the locale.
#pragma once

#include <charconv>
#include <optional>
#include <vector>

#include "support/basics.h"

namespace ingot {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kReplacement = "\xEF\xBF\xBD";  // U+FFFD

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_letter(char letter) { return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'); }
constexpr bool is_word(char letter) { return is_letter(letter) || is_digit(letter) || letter == '_'; }
constexpr bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }
constexpr bool is_ascii(char letter) { return static_cast<u8>(letter) < 0x80; }
constexpr bool is_plain(char letter) { return letter >= ' ' && letter <= '~'; }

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
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
/// What stands between runs of any of the separators.
std::vector<std::string> words_of(std::string_view text, std::string_view separators = " \t\r\n");

/// The whole of `text` as a number.
template <class Integer = u64>
std::optional<Integer> number_from(std::string_view text, int base = 10) {
    Integer value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// `text` with control characters, line breaks, direction overrides and broken UTF-8 written as \xNN.
std::string inert(std::string_view text);

/// A text file as UTF-8 with "\n" between lines. Reads UTF-8, UTF-16 and UTF-32, with or without a byte-order mark.
/// Any other code page keeps its ASCII, which is all that symbols are written in, and the other bytes become U+FFFD.
std::string decode_text(std::string_view bytes);

/// `text` as part of the message of a check, in which "{}" would stand for a number.
inline std::string without_placeholders(std::string text) {
    for (std::size_t at = text.find("{}"); at != std::string::npos; at = text.find("{}", at)) {
        text.insert(at + 1, " ");
    }
    return text;
}

/// "1x3x8", "1,3,8", "[1, 3, 8]" or "(8,)". "[]" is a scalar's. Nothing if the text is none of these.
std::optional<std::vector<i64>> parse_sizes(std::string_view text);

}  // namespace ingot
