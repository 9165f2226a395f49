#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "support/basics.h"

namespace ingot {

/// Collects C or C++ text. Indentation follows the braces, so callers never indent by hand.
class CodeWriter {
public:
    /// Adds one line or several.
    template <class... Arguments>
    void line(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
        lines(fmt::format(text, std::forward<Arguments>(arguments)...));
    }

    /// The same for text that is not a format string.
    void lines(std::string_view text);

    const std::string& text() const { return text_; }

private:
    std::string text_;
    int depth_ = 0;
};

/// A C string literal that holds exactly `text`, whatever its bytes.
std::string string_literal(std::string_view text);

/// `text` with everything replaced that could end, continue or disguise a comment.
std::string comment_text(std::string_view text);

/// A C identifier that resembles `text`. Different texts may give the same one.
std::string identifier_from(std::string_view text);

}  // namespace ingot
