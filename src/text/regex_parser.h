// From the text of a regular expression to its tree.
#pragma once

#include "support/text.h"
#include "text/pattern.h"

namespace ingot::regex {

/// These throw `Error` with the cause and its place. Groups do not capture.
Pattern parse_re2(std::string_view expression);
Pattern parse_oniguruma(std::string_view expression);

/// What the two syntaxes share.
class Parser {
public:
    explicit Parser(std::string_view expression) : rest_(expression), whole_(expression) {}
    virtual ~Parser() = default;

    Pattern run();

protected:
    /// Reads what comes next, with any repeat after it.
    virtual void add_terms(std::vector<Pattern>& parts, int depth) = 0;
    virtual i32 take_plain_or_escaped() = 0;
    /// Those that \b looks for.
    virtual CodeSet letters_of_words() const = 0;

    [[noreturn]] void refuse(std::string_view cause) const;
    void check_depth(int depth) const;

    bool take(std::string_view prefix) { return consume(rest_, prefix); }
    i32 take_letter();
    /// What stands before `end`, which goes too.
    std::string_view take_until(std::string_view end);
    i32 take_code(std::size_t digits, int base);
    /// What follows a backslash, if that is a number, a control letter or punctuation.
    std::optional<i32> take_common_escape();
    /// \A, \z, \b or \B.
    std::optional<Pattern> take_escaped_edge();
    /// One letter or two, in brackets. A dash that starts one of `plain_dashes` makes no range.
    CodeRange take_range(std::initializer_list<std::string_view> plain_dashes);
    /// Without its part. Braces that hold no counts are plain letters.
    std::optional<Pattern> take_repeat();

    /// Up to the end of the group.
    Pattern choice(int depth);

    std::string_view rest_;

private:
    bool take_counts(Pattern& repeat);

    std::string_view whole_;
};

}  // namespace ingot::regex
