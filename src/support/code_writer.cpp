#include "support/code_writer.h"

#include <algorithm>

#include "support/text.h"

namespace ingot {
namespace {

// A question mark may start a trigraph.
bool stands_for_itself(char letter) { return is_plain(letter) && letter != '\\' && letter != '?'; }

}  // namespace

void CodeWriter::lines(std::string_view text) {
    do {
        const std::size_t end = std::min(text.find('\n'), text.size());
        std::string_view row = text.substr(0, end);
        text.remove_prefix(std::min(end + 1, text.size()));
        row.remove_prefix(std::min(row.find_first_not_of(' '), row.size()));

        depth_ = std::max(0, depth_ - static_cast<int>(row.starts_with('}')));
        if (!row.empty()) {
            text_.append(static_cast<std::size_t>(depth_) * 4, ' ').append(row);
        }
        text_ += '\n';
        depth_ += static_cast<int>(row.ends_with('{') && !row.starts_with("//") && !row.starts_with("namespace"));
    } while (!text.empty());
}

std::string string_literal(std::string_view text) {
    std::string literal = "\"";
    for (const char letter : text) {
        if (stands_for_itself(letter) && letter != '"') {
            literal += letter;
        } else {
            literal += fmt::format("\\{:03o}", static_cast<u8>(letter));
        }
    }
    return literal + '"';
}

std::string comment_text(std::string_view text) {
    std::string result(text);
    std::ranges::replace_if(result, [](char letter) { return !stands_for_itself(letter) || letter == '*'; }, '_');
    return result;
}

std::string identifier_from(std::string_view text) {
    std::string result(text);
    std::ranges::replace_if(result, [](char letter) { return !is_word(letter); }, '_');
    return result.empty() || is_digit(result.front()) ? "_" + result : result;
}

}  // namespace ingot
