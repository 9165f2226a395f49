#include "tools/symbols/text.h"

#include <utf8/unchecked.h>

namespace ingot::symbols {

std::string without_blanks(std::string_view text) {
    std::string result(text);
    std::erase_if(result, is_blank);
    return result;
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }

std::string with_commas(u64 number) {
    return number < 1000 ? std::to_string(number) : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string printable(std::string_view text) {
    if (std::ranges::all_of(text, is_plain)) {
        return std::string(text);
    }
    std::string valid;
    utf8::unchecked::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
    return join(valid, "", [](const char& letter) {
        return is_ascii(letter) && !is_plain(letter) ? kReplacement : std::string_view(&letter, 1);
    });
}

}  // namespace ingot::symbols
