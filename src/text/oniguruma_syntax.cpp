// Oniguruma's syntax, in which tokenizers write their patterns, as far as one pass over the text can match it.
#include "text/regex_parser.h"

namespace ingot::regex {
namespace {

using Kind = Pattern::Kind;

bool may_be_empty(const Pattern& pattern) {
    switch (pattern.kind) {
        case Kind::kSequence: return std::ranges::all_of(pattern.parts, may_be_empty);
        case Kind::kChoice: return std::ranges::any_of(pattern.parts, may_be_empty);
        case Kind::kRepeat: return pattern.least == 0 || may_be_empty(pattern.parts[0]);
        default: return pattern.kind != Kind::kLetter;
    }
}

/// The look to one side that holds where `pattern` matches there, unless that takes more than one letter.
std::optional<Pattern> as_look(const Pattern& pattern, Kind side) {
    Pattern look{.kind = side, .letters = pattern.letters, .or_edge = pattern.or_edge};
    if (pattern.kind == Kind::kLetter || pattern.kind == side) {
        return look;
    }
    if (pattern.kind != Kind::kChoice && (pattern.kind != Kind::kSequence || pattern.parts.size() != 1)) {
        return std::nullopt;
    }
    for (const Pattern& part : pattern.parts) {
        const std::optional<Pattern> other = as_look(part, side);
        if (!other) {
            return std::nullopt;
        }
        look.letters = look.letters | other->letters;
        look.or_edge = look.or_edge || other->or_edge;
    }
    return look;
}

class OnigurumaParser final : public Parser {
public:
    using Parser::Parser;

private:
    struct Options {
        bool any_case = false;
        bool dot_takes_all = false;
    };

    void add_terms(std::vector<Pattern>& parts, int depth) override {
        parts.push_back(atom(depth));
        refuse_long_folding(parts);
        for (int count = 1;; ++count) {
            const std::string_view start = rest_;
            if (start.starts_with("{,")) {
                refuse("a repeat without its least count is not supported; write {0,n}");
            }
            std::optional<Pattern> repeat = take_repeat();
            if (!repeat) {
                return;
            }
            check_depth(depth + count);
            if (repeat->most != 1 && may_be_empty(parts.back())) {
                refuse("a repeat of what may be empty is not supported");
            }
            // After braces "+" is a further repeat, and so is "?" after a single count.
            const std::string_view spelling = start.substr(0, start.size() - rest_.size());
            repeat->is_lazy = (spelling.size() == 1 || contains(spelling, ",")) && take("?");
            repeat->parts.push_back(std::move(parts.back()));
            const bool is_possessive = spelling.size() == 1 && !repeat->is_lazy && take("+");
            parts.back() = is_possessive ? possessive(*repeat) : std::move(*repeat);
        }
    }

    /// It gives nothing back, so it stops only where it cannot go on.
    Pattern possessive(const Pattern& repeat) const {
        const std::optional<Pattern> goes_on = as_look(repeat.parts[0], Kind::kAhead);
        if (!goes_on || may_be_empty(repeat.parts[0])) {
            refuse("a possessive repeat of more than one letter is not supported");
        }
        return repeat.most == 1 ? either({repeat.parts[0], negated(*goes_on)}) : in_turn({repeat, negated(*goes_on)});
    }

    /// Without case, "ss" also matches U+00DF, and the other way round.
    void refuse_long_folding(const std::vector<Pattern>& parts) const {
        const auto spells = [](i32 code, const Pattern& part) {
            return part.letters.contains(code) && CodeSet::of(code).in_any_case().ranges() == part.letters.ranges();
        };
        if (!options_.any_case) {
            return;
        }
        for (const auto& [letter, folded] : unicode::long_foldings()) {
            if (spells(letter, parts.back()) ||
                (parts.size() >= folded.size() && std::equal(folded.rbegin(), folded.rend(), parts.rbegin(), spells))) {
                refuse_folding(letter);
            }
        }
    }

    [[noreturn]] void refuse_folding(i32 letter) const {
        refuse(fmt::format("ignoring the case of U+{:04X}, which folds to several letters, is not supported", letter));
    }

    Pattern atom(int depth) {
        const CodeSet line_break = CodeSet::of('\n');
        if (take("(")) {
            return group(depth + 1);
        }
        if (take("^")) {  // no line starts at the end of the text
            return in_turn({at_edge_or_after(line_break), negated(at_edge_or_before({}))});
        }
        if (take("$")) {
            return at_edge_or_before(line_break);
        }
        if (std::optional<Pattern> edge = take_escaped_edge()) {
            return std::move(*edge);
        }
        if (take(".")) {
            return one_of((options_.dot_takes_all ? CodeSet() : line_break).complement());
        }
        if (take("[")) {
            return one_of(bracketed_set(depth + 1, options_.any_case));
        }
        if (std::optional<CodeSet> named = take_escaped_set(false)) {
            return one_of(std::move(*named));
        }
        const CodeSet letter = CodeSet::of(take_plain_or_escaped());
        return one_of(options_.any_case ? letter.in_any_case() : letter);
    }

    /// What follows "(".
    Pattern group(int depth) {
        for (const std::string_view start : {"?=", "?!", "?<=", "?<!"}) {
            if (take(start)) {
                const std::optional<Pattern> look =
                    as_look(closed_choice(depth), start[1] == '<' ? Kind::kBehind : Kind::kAhead);
                if (!look) {
                    refuse("looking ahead or behind by more than one letter is not supported");
                }
                return start.ends_with('!') ? negated(*look) : *look;
            }
        }
        if (take("?<")) {
            take_until(">");
        } else if (take("?")) {
            const Options outside = options_;
            // Options that stand alone hold for the rest of the group around them, which becomes one choice.
            Pattern inside = take_options() == ':' ? closed_choice(depth) : choice(depth);
            options_ = outside;
            return inside;
        }
        return closed_choice(depth);
    }

    Pattern closed_choice(int depth) {
        Pattern inside = choice(depth);
        take_until(")");
        return inside;
    }

    /// Returns the ":" or ")" that ends them.
    i32 take_options() {
        for (bool is_set = true;;) {
            switch (const i32 letter = take_letter()) {
                case 'i': options_.any_case = is_set; break;
                case 'm': options_.dot_takes_all = is_set; break;
                case '-': is_set = false; break;
                case ':':
                case ')': return letter;
                default: refuse("this kind of group is not supported, and the only options are i and m");
            }
        }
    }

    /// What follows "[".
    CodeSet bracketed_set(int depth, bool any_case) {
        check_depth(depth);
        const bool is_negated = take("^");
        CodeSet letters = members(depth);
        while (take("&&")) {
            letters = letters & members(depth);
        }
        take_until("]");
        if (any_case) {
            letters = letters.in_any_case();
            for (const auto& [letter, folded] : unicode::long_foldings()) {
                if (!is_negated && letters.contains(letter)) {
                    refuse_folding(letter);
                }
            }
        }
        return is_negated ? letters.complement() : letters;
    }

    /// Up to "]" or "&&".
    CodeSet members(int depth) {
        std::vector<CodeRange> ranges;
        do {
            if (rest_.starts_with("[:") && contains(rest_, ":]")) {
                refuse("classes such as [:alpha:] are not supported; write \\p{L} or the like");
            }
            if (const std::optional<CodeSet> inner =
                    take("[") ? bracketed_set(depth + 1, false) : take_escaped_set(true)) {
                append(ranges, inner->ranges());
                continue;
            }
            ranges.push_back(take_range({"-]", "-&&"}));
        } while (!rest_.starts_with(']') && !rest_.starts_with("&&"));
        return CodeSet(std::move(ranges));
    }

    /// Outside brackets, Oniguruma counts the superscripts and fractions of Latin-1 too.
    static CodeSet word_letters(bool is_bracketed) {
        static const CodeSet kLetters = unicode::word_letters();
        return is_bracketed ? kLetters : kLetters | CodeSet::listed("B2 B3 B9 BC..BE");
    }

    std::optional<CodeSet> take_escaped_set(bool is_bracketed) {
        if (rest_.size() < 2 || rest_[0] != '\\' || !contains("dDhHsSwWpP", rest_.substr(1, 1))) {
            return std::nullopt;
        }
        const char kind = lower_case(rest_.substr(1, 1))[0];
        bool is_negated = kind != rest_[1];
        rest_.remove_prefix(2);
        CodeSet letters;
        switch (kind) {
            case 'd': letters = property("Nd"); break;
            case 'h': letters = CodeSet::listed("30..39 41..46 61..66"); break;
            case 's': letters = unicode::white_space(); break;
            case 'w': letters = word_letters(is_bracketed); break;
            default:
                if (!take("{")) {
                    refuse("\\p needs a name in braces");
                }
                is_negated = is_negated != take("^");
                letters = property(take_until("}"));
        }
        return is_negated ? letters.complement() : letters;
    }

    CodeSet property(std::string_view name) const {
        const std::optional<CodeSet> letters = unicode::named_set_of_16(name);
        if (!letters) {
            refuse(in_quotes(name) + " is not supported, only categories such as Lu and scripts such as Han");
        }
        return *letters;
    }

    CodeSet letters_of_words() const override { return word_letters(false); }

    i32 take_plain_or_escaped() override {
        if (!take("\\")) {
            return take_letter();
        }
        if (take("u")) {
            return take_code(4, 16);
        }
        if (!rest_.empty() && !is_ascii(rest_[0])) {
            return take_letter();
        }
        const bool names_a_byte = !rest_.starts_with("x{");
        const std::optional<i32> code = take_common_escape();
        if (!code || (names_a_byte && *code >= 0x80)) {
            refuse("this escape is not supported");
        }
        return *code;
    }

    Options options_;
};

}  // namespace

Pattern parse_oniguruma(std::string_view expression) { return OnigurumaParser(expression).run(); }

}  // namespace ingot::regex
