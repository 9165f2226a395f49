#include <utf8/unchecked.h>

#include <algorithm>

#include "support/bytes.h"
#include "support/text.h"

namespace ingot {
namespace {

using namespace std::string_view_literals;

std::string from_wide(std::string_view bytes, std::size_t width, bool big_endian) {
    const std::endian order = big_endian ? std::endian::big : std::endian::little;
    const auto unit = [&](std::size_t at) {
        return at + width <= bytes.size() ? static_cast<u32>(number_in(bytes.substr(at, width), order)) : 0;
    };
    std::string text;
    for (std::size_t at = 0; at + width <= bytes.size(); at += width) {
        u32 code = unit(at);
        if (code >> 10U == 0x36 && unit(at + width) >> 10U == 0x37) {  // a pair of surrogates
            at += width;
            code = 0x10000 + ((code & 0x3FFU) << 10U | (unit(at) & 0x3FFU));
        }
        const bool is_valid = code <= 0x10FFFF && code >> 11U != 0x1B;
        utf8::unchecked::append(is_valid ? code : 0xFFFD, std::back_inserter(text));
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
        if (utf8::is_valid(line.begin(), line.end())) {
            return std::string(line);
        }
        return join(line, "",
                    [](const char& letter) { return is_ascii(letter) ? std::string_view(&letter, 1) : kReplacement; });
    });
}

}  // namespace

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

}  // namespace ingot
