#include "symbols/text.h"

#include <charconv>

namespace ingot::symbols {
namespace {

using namespace std::string_view_literals;

/// The length of the well-formed UTF-8 character that starts `text`, or zero.
std::size_t character_length(std::string_view text) {
    const auto lead = static_cast<u8>(text[0]);
    if (lead < 0x80) {
        return 1;
    }
    const std::size_t count = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC2 || lead > 0xF4 || text.size() < count) {
        return 0;
    }
    u32 code = lead & (0x7FU >> count);
    for (const char letter : text.substr(1, count - 1)) {
        if ((static_cast<u8>(letter) & 0xC0U) != 0x80) {
            return 0;
        }
        code = code << 6U | (static_cast<u8>(letter) & 0x3FU);
    }
    const u32 least = count == 4 ? 0x10000 : count == 3 ? 0x800 : 0x80;
    return code < least || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000) ? 0 : count;
}

bool is_utf8(std::string_view text) {
    while (!text.empty()) {
        const std::size_t count = character_length(text);
        if (count == 0) {
            return false;
        }
        text.remove_prefix(count);
    }
    return true;
}

void append_utf8(std::string& text, u32 code) {
    if (code < 0x80) {
        text += static_cast<char>(code);
    } else if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
        text += kReplacement;
    } else {
        u32 following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        text += static_cast<char>(0xFF80U >> following | code >> 6 * following);
        while (following-- > 0) {
            text += static_cast<char>(0x80U | (code >> 6 * following & 0x3FU));
        }
    }
}

std::string from_wide(std::string_view bytes, std::size_t width, bool big_endian) {
    const auto unit = [&](std::size_t at) {
        u32 code = 0;
        for (std::size_t index = 0; index < width && at + width <= bytes.size(); ++index) {
            code = code << 8U | static_cast<u8>(bytes[at + (big_endian ? index : width - 1 - index)]);
        }
        return code;
    };
    std::string text;
    for (std::size_t at = 0; at + width <= bytes.size(); at += width) {
        u32 code = unit(at);
        if (code >> 10U == 0x36 && unit(at + width) >> 10U == 0x37) {  // a pair of surrogates
            at += width;
            code = 0x10000 + ((code & 0x3FFU) << 10U | (unit(at) & 0x3FFU));
        }
        append_utf8(text, code);
    }
    return text;
}

std::string from_any_encoding(std::string_view bytes) {
    if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
        return from_wide(bytes, 4, bytes[0] == 0);
    }
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
        return from_wide(bytes, 2, bytes[0] == '\xFE');
    }
    std::size_t zeros[2] = {};
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        zeros[at % 2] += bytes[at] == 0 ? 1 : 0;
    }
    if (std::max(zeros[0], zeros[1]) > bytes.size() / 4) {
        return from_wide(bytes, 2, zeros[0] > zeros[1]);
    }
    // Line by line, because the tools of one build often write different encodings into one log.
    return join(split(bytes, "\n"), "\n", [](std::string_view line) {
        if (is_utf8(line)) {
            return std::string(line);
        }
        return join(line, "",
                    [](const char& letter) { return is_ascii(letter) ? std::string_view(&letter, 1) : kReplacement; });
    });
}

}  // namespace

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

std::string without(std::string_view text, std::string_view part) {
    return join(split(text, part), "", [](std::string_view piece) { return piece; });
}

std::string without_blanks(std::string_view text) {
    std::string result(text);
    std::erase_if(result, is_blank);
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

std::string_view file_name_of(std::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }

std::optional<u64> number_from(std::string_view text, int base) {
    u64 value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string with_commas(u64 number) {
    return number < 1000 ? std::to_string(number) : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string printable(std::string_view text) {
    if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
        return std::string(text);
    }
    std::string result;
    while (!text.empty()) {
        const std::size_t count = character_length(text);
        const bool control = static_cast<u8>(text[0]) < 0x20 || text[0] == 0x7F;
        result += count == 0 || control ? kReplacement : text.substr(0, count);
        text.remove_prefix(std::max<std::size_t>(count, 1));
    }
    return result;
}

std::string decode_text(std::string_view bytes) {
    consume(bytes, "\xEF\xBB\xBF");
    const std::string text = without(from_any_encoding(bytes), "\xEF\xBB\xBF");
    std::string result;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool more_follows = at + 1 < text.size() && (text[at + 1] == '\n' || text[at + 1] == '\r');
        if (text[at] == '\r') {
            result += more_follows ? "" : "\n";
        } else if (text[at] != '\0' && text[at] != '\x1A') {
            result += text[at];
        }
    }
    return result;
}

}  // namespace ingot::symbols
