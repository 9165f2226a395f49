// RE2's syntax, which is what ONNX prescribes.
#include <map>

#include "text/regex_parser.h"

namespace ingot::regex {
namespace {

using namespace std::string_view_literals;

/// `ends` has the first and the last letter of each range.
CodeSet ascii_set(std::string_view ends) {
    std::vector<CodeRange> ranges;
    for (std::size_t at = 0; at < ends.size(); at += 2) {
        ranges.push_back({.first = ends[at], .last = ends[at + 1]});
    }
    return CodeSet(std::move(ranges));
}

std::optional<CodeSet> posix_set(std::string_view name) {
    static const std::map<std::string_view, std::string_view> kEnds = {{"alnum", "09AZaz"},
                                                                       {"alpha", "AZaz"},
                                                                       {"ascii", "\0\x7F"sv},
                                                                       {"blank", "\t\t  "},
                                                                       {"cntrl", "\0\x1F\x7F\x7F"sv},
                                                                       {"digit", "09"},
                                                                       {"graph", "!~"},
                                                                       {"lower", "az"},
                                                                       {"print", " ~"},
                                                                       {"punct", "!/:@[`{~"},
                                                                       {"space", "\t\r  "},
                                                                       {"word", "09AZ__az"},
                                                                       {"upper", "AZ"},
                                                                       {"xdigit", "09AFaf"}};
    return kEnds.contains(name) ? std::optional(ascii_set(kEnds.at(name))) : std::nullopt;
}

/// The letters of \w, which are ASCII's.
CodeSet ascii_word_letters() { return posix_set("word").value(); }

class Re2Parser final : public Parser {
public:
    using Parser::Parser;

private:
    struct Flags {
        bool any_case = false;
        bool has_lines = false;
        bool dot_takes_all = false;
    };

    CodeSet as_flagged(const CodeSet& letters, bool is_negated = false) const {
        const CodeSet cased = flags_.any_case ? letters.in_any_case() : letters;
        return is_negated ? cased.complement() : cased;
    }

    Pattern literal(i32 code) const { return one_of(as_flagged(CodeSet::of(code))); }

    void add_terms(std::vector<Pattern>& parts, int depth) override {
        const std::size_t before = parts.size();
        add_atoms(parts, depth);
        if (std::optional<Pattern> repeat = parts.size() > before ? take_repeat() : std::nullopt) {
            repeat->is_lazy = take("?");
            repeat->parts.push_back(std::move(parts.back()));
            parts.back() = std::move(*repeat);
        }
    }

    void add_atoms(std::vector<Pattern>& parts, int depth) {
        if (take("\\Q")) {
            while (!rest_.empty() && !take("\\E")) {
                parts.push_back(literal(take_letter()));
            }
        } else if (take("(")) {
            const Flags outside = flags_;
            if (!take("?") || take_group_start()) {
                parts.push_back(choice(depth + 1));
                take_until(")");
                flags_ = outside;
            }
        } else {
            parts.push_back(atom());
        }
    }

    /// What follows "(?". False if that only sets flags, for the rest of the group around it.
    bool take_group_start() {
        if (take("=") || take("!") || take("<=") || take("<!")) {
            refuse("RE2's syntax cannot look ahead or behind");
        }
        if (take("P<") || take("<")) {
            take_until(">");
            return true;
        }
        for (bool is_set = true;;) {
            switch (take_letter()) {
                case 'i': flags_.any_case = is_set; break;
                case 'm': flags_.has_lines = is_set; break;
                case 's': flags_.dot_takes_all = is_set; break;
                case 'U': break;
                case '-': is_set = false; break;
                case ':': return true;
                case ')': return false;
                default: refuse("the flags of a group are i, m, s and U");
            }
        }
    }

    Pattern atom() {
        const CodeSet line_breaks = ascii_set(flags_.has_lines ? "\n\n" : "");
        if (take("^")) {
            return at_edge_or_after(line_breaks);
        }
        if (take("$")) {
            return at_edge_or_before(line_breaks);
        }
        if (std::optional<Pattern> edge = take_escaped_edge()) {
            return std::move(*edge);
        }
        if (take(".")) {
            return one_of(ascii_set(flags_.dot_takes_all ? "" : "\n\n").complement());
        }
        if (take("[")) {
            return one_of(bracketed_set());
        }
        const std::optional<CodeSet> named = take_escaped_set();
        return named ? one_of(*named) : literal(take_plain_or_escaped());
    }

    CodeSet bracketed_set() {
        const bool is_negated = take("^");
        std::vector<CodeRange> ranges;
        do {
            if (const std::optional<CodeSet> named = rest_.starts_with('[') ? take_posix_set() : take_escaped_set()) {
                append(ranges, named->ranges());
                continue;
            }
            ranges.push_back(take_range({"-]"}));
        } while (!take("]"));
        return as_flagged(CodeSet(std::move(ranges)), is_negated);
    }

    std::optional<CodeSet> take_posix_set() {
        if (!rest_.starts_with("[:") || rest_.find(":]", 2) == kNowhere) {
            return std::nullopt;
        }
        take("[:");
        const bool is_negated = take("^");
        const std::string_view name = take_until(":]");
        const std::optional<CodeSet> letters = posix_set(name);
        if (!letters) {
            refuse("no class is named " + in_quotes(name));
        }
        return as_flagged(*letters, is_negated);
    }

    std::optional<CodeSet> take_escaped_set() {
        if (rest_.size() < 2 || rest_[0] != '\\' || !contains("dDsSwWpP", rest_.substr(1, 1))) {
            return std::nullopt;
        }
        const std::string kind = lower_case(rest_.substr(1, 1));
        bool is_negated = kind[0] != rest_[1];
        rest_.remove_prefix(2);
        if (kind != "p") {
            return as_flagged(kind == "w" ? ascii_word_letters() : ascii_set(kind == "d" ? "09" : "\t\n\f\r  "),
                              is_negated);
        }
        std::string_view name = rest_.substr(0, 1);
        if (take("{")) {
            is_negated = is_negated != take("^");
            name = take_until("}");
        } else {
            take_letter();
        }
        const std::optional<CodeSet> letters = unicode::named_set(name);
        if (!letters) {
            refuse("Unicode has no category or script " + in_quotes(name));
        }
        return as_flagged(*letters, is_negated);
    }

    CodeSet letters_of_words() const override { return ascii_word_letters(); }

    i32 take_plain_or_escaped() override {
        const std::optional<i32> code = take("\\") ? take_common_escape() : take_letter();
        if (!code) {
            refuse("this escape is not supported, and RE2's syntax cannot refer back to a group");
        }
        return *code;
    }

    Flags flags_;
};

}  // namespace

Pattern parse_re2(std::string_view expression) { return Re2Parser(expression).run(); }

}  // namespace ingot::regex
