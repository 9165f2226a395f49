#pragma once

#include <string>

namespace ingot {

/// `text` as part of the message of a check, in which "{}" would stand for a number.
inline std::string without_placeholders(std::string text) {
    for (std::size_t at = text.find("{}"); at != std::string::npos; at = text.find("{}", at)) {
        text.insert(at + 1, " ");
    }
    return text;
}

}  // namespace ingot
