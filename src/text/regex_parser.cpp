#include "text/regex_parser.h"

#include "contract/strings.h"
#include "support/error.h"

namespace ingot::regex {
namespace {

constexpr i64 kLongestExpression = 20'000;
constexpr int kDeepestGroup = 200;
constexpr i32 kMostRepeats = 1000;

}  // namespace

Pattern Parser::run() {
    if (length(whole_) > kLongestExpression) {
        fail("it has more than {} bytes", kLongestExpression);
    }
    Pattern pattern = choice(0);
    if (!rest_.empty()) {
        refuse("')' closes no group");
    }
    return pattern;
}

void Parser::refuse(std::string_view cause) const { fail("{}, after {} bytes", cause, whole_.size() - rest_.size()); }

void Parser::check_depth(int depth) const {
    if (depth > kDeepestGroup) {
        refuse(fmt::format("its groups are nested more than {} deep", kDeepestGroup));
    }
}

i32 Parser::take_letter() {
    if (rest_.empty()) {
        refuse("it ends inside a group, a class or an escape");
    }
    const host::Utf8Letter letter = host::first_letter(reinterpret_cast<const u8*>(rest_.data()), length(rest_));
    if (letter.is_broken()) {
        refuse("it is not UTF-8");
    }
    rest_.remove_prefix(letter.bytes);
    return letter.code;
}

std::string_view Parser::take_until(std::string_view end) {
    const std::string_view before = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(before.size());
    if (!take(end)) {
        refuse(in_quotes(end) + " is missing");
    }
    return before;
}

i32 Parser::take_code(std::size_t digits, int base) {
    const std::optional<u32> code = number_from<u32>(rest_.substr(0, digits), base);
    if (!code || digits > rest_.size() || *code > host::kLastCodePoint) {
        refuse("the digits of an escape name no letter");
    }
    rest_.remove_prefix(digits);
    return static_cast<i32>(*code);
}

Pattern Parser::choice(int depth) {
    check_depth(depth);
    Pattern options{.kind = Pattern::Kind::kChoice};
    do {
        Pattern all;
        while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
            if (take_repeat()) {
                refuse("a repeat follows nothing that it could repeat");
            }
            add_terms(all.parts, depth);
        }
        options.parts.push_back(std::move(all));
    } while (take("|"));
    return options;
}

std::optional<Pattern> Parser::take_escaped_edge() {
    if (take("\\A")) {
        return at_edge_or_after({});
    }
    if (take("\\z")) {
        return at_edge_or_before({});
    }
    const bool is_edge = take("\\b");
    return is_edge || take("\\B") ? std::optional(word_edge(letters_of_words(), is_edge)) : std::nullopt;
}

CodeRange Parser::take_range(std::initializer_list<std::string_view> plain_dashes) {
    const i32 first = take_plain_or_escaped();
    const auto comes_next = [&](std::string_view text) { return rest_.starts_with(text); };
    const i32 last = std::ranges::none_of(plain_dashes, comes_next) && take("-") ? take_plain_or_escaped() : first;
    if (last < first) {
        refuse("a range of letters must rise");
    }
    return {.first = first, .last = last};
}

std::optional<Pattern> Parser::take_repeat() {
    Pattern repeat{.kind = Pattern::Kind::kRepeat};
    if (take("+")) {
        repeat.least = 1;
    } else if (take("?")) {
        repeat.most = 1;
    } else if (!take("*") && !take_counts(repeat)) {
        return std::nullopt;
    }
    return repeat;
}

bool Parser::take_counts(Pattern& repeat) {
    const std::size_t end = rest_.starts_with('{') ? rest_.find_first_not_of("0123456789,", 1) : kNowhere;
    if (end == kNowhere || rest_[end] != '}' || !is_digit(rest_[1])) {
        return false;
    }
    const std::vector<std::string_view> counts = split(rest_.substr(1, end - 1), ",");
    const auto has_leading_zero = [](std::string_view count) { return count.size() > 1 && count[0] == '0'; };
    if (counts.size() > 2 || std::ranges::any_of(counts, has_leading_zero)) {
        return false;
    }
    repeat.least = number_from<i32>(counts.front()).value_or(kMostRepeats + 1);
    repeat.most = counts.back().empty() ? kUnbounded : number_from<i32>(counts.back()).value_or(kMostRepeats + 1);
    if (std::max(repeat.least, repeat.most) > kMostRepeats ||
        (repeat.most != kUnbounded && repeat.most < repeat.least)) {
        refuse(fmt::format("the counts of a repeat must rise, up to {}", kMostRepeats));
    }
    rest_.remove_prefix(end + 1);
    return true;
}

std::optional<i32> Parser::take_common_escape() {
    const std::size_t octal_digits =
        std::min(rest_.substr(0, 3).find_first_not_of("01234567"), rest_.substr(0, 3).size());
    if (rest_.starts_with('0') || octal_digits > 1) {
        return take_code(octal_digits, 8);
    }
    if (take("x{")) {
        const i32 code = take_code(std::min(rest_.find('}'), rest_.size()), 16);
        take_until("}");
        return code;
    }
    if (take("x")) {
        return take_code(2, 16);
    }
    const i32 code = take_letter();
    const auto letter = static_cast<char>(code);
    if (code >= 0x80) {
        return std::nullopt;
    }
    if (!is_letter(letter) && !is_digit(letter)) {
        return code;
    }
    const std::size_t control = std::string_view("afnrtv").find(letter);
    return control == kNowhere ? std::nullopt : std::optional<i32>("\a\f\n\r\t\v"[control]);
}

}  // namespace ingot::regex
