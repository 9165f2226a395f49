#include "tools/symbols/log_messages.h"

#include <map>

#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

// Without blanks, since a line may be wrapped anywhere in them. link.exe's codes are the same in every language.
constexpr std::pair<std::string_view, Topic> kMarkers[] = {
    {"LNK2019", Topic::MicrosoftUndefined},
    {"LNK2001", Topic::MicrosoftUndefined},
    {"LNK2038", Topic::Setting},
    {"LNK1112", Topic::Architecture},
    {"LNK4272", Topic::Architecture},
    {"LNK1143", Topic::Rejected},
    {"LNK1243", Topic::Rejected},
    {"LNK1107", Topic::Rejected},
    {"LNK1136", Topic::Rejected},
    {"LNK1", Topic::Other},
    {"LNK2", Topic::Other},
    {"LNK4", Topic::Other},
    {"undefinedsymbol:", Topic::LldUndefined},
    {"/failifmismatch:mismatch", Topic::Setting},
    {":machinetype", Topic::Architecture},
    {"undefinedreferenceto", Topic::GnuUndefined},
    {"architectureofinputfile", Topic::Architecture},
    {"skippingincompatible", Topic::SkippedLibrary},
    {"cannotfind", Topic::Other},
    {":infunction`", Topic::Other},
    {":Infunction`", Topic::Other},
};

// People often paste link.exe's words without the code before them. These stay in the message's body.
constexpr std::pair<std::string_view, Topic> kWordings[] = {
    {"unresolvedexternalsymbol", Topic::MicrosoftUndefined},
    {"Unresolvedexternalsymbol", Topic::MicrosoftUndefined},
    {"invalidorcorruptfile", Topic::Rejected},
    {"nosymbolforCOMDAT", Topic::Rejected},
};

constexpr std::pair<std::string_view, std::string_view> kPunctuation[] = {
    {"\u00A0", " "},  {"\u202F", " "},  {"\u3000", " "}, {"\u200B", ""},  {"\u201C", "\""},
    {"\u201D", "\""}, {"\u201E", "\""}, {"\u2018", "'"}, {"\u2019", "'"}, {"\uFF0C", ", "},
    {"\uFF1A", ": "}, {"\uFF08", "("},  {"\uFF09", ")"}};

std::string plain_line(std::string_view line) {
    std::string plain;
    while (!line.empty()) {
        if (consume(line, "\x1B[")) {
            line.remove_prefix(std::min(line.find_first_not_of("0123456789;?"), line.size()));
            line.remove_prefix(line.empty() ? 0 : 1);
            continue;
        }
        // Only beside ASCII: in text that was decoded with the wrong code page, these signs are parts of words.
        const auto replaces = [&](const auto& pair) {
            const auto is_plain = [](char letter) { return is_ascii(letter) && !is_blank(letter); };
            const std::size_t end = pair.first.size();
            return line.starts_with(pair.first) &&
                   ((!plain.empty() && is_plain(plain.back())) || (end < line.size() && is_plain(line[end])));
        };
        const auto* sign = is_ascii(line[0]) ? std::end(kPunctuation) : std::ranges::find_if(kPunctuation, replaces);
        const bool replaced = sign != std::end(kPunctuation);
        plain += replaced ? sign->second : line.substr(0, 1);
        line.remove_prefix(replaced ? sign->first.size() : 1);
    }
    return plain;
}

/// Removes "2024-05-01T10:00:00.0Z ", "[build] " and MSBuild's "12>" or the indentation that stands for it.
std::string_view without_prefixes(std::string_view line) {
    const std::string_view word = line.substr(0, line.find(' '));
    const bool is_time =
        word.ends_with('Z') && contains(word, ":") && word.find_first_not_of("0123456789-T:.Z") == kNowhere;
    if (is_time || (word.starts_with('[') && word.ends_with(']') && word.size() > 2 && !word.starts_with("[abi:"))) {
        line.remove_prefix(std::min(word.size() + 1, line.size()));
    }
    const std::size_t digits = line.find_first_not_of(' ');
    const std::size_t sign = line.find_first_not_of("0123456789:", digits);
    if (sign != kNowhere && sign > digits && is_digit(line[digits]) && line[sign] == '>') {
        return line.substr(sign + 1);
    }
    consume(line, "       ");
    return line;
}

std::size_t columns(std::string_view line) {
    return std::ranges::count_if(line, [](char letter) { return (static_cast<u8>(letter) & 0xC0U) != 0x80; });
}

/// The width at which a console cut the lines, or zero if none seems to have.
std::size_t console_width(const std::vector<std::string_view>& lines) {
    std::map<std::size_t, int> counts;
    for (const std::string_view line : lines) {
        ++counts[columns(line)];
    }
    const auto [widest, count] = *counts.rbegin();
    constexpr std::size_t kUsualWidths[] = {120, 119, 80, 79};
    if ((widest >= 40 && count > 1) || std::ranges::count(kUsualWidths, widest) > 0) {
        return widest;
    }
    const auto* usual = std::ranges::find_if(kUsualWidths, [&](std::size_t width) { return counts[width] >= 3; });
    return usual == std::end(kUsualWidths) ? 0 : *usual;
}

/// The length of the start of `text` that is `marker` once its blanks are gone, or zero.
std::size_t match_length(std::string_view text, std::string_view marker) {
    std::size_t at = 0;
    for (const char letter : marker) {
        while (at > 0 && at < text.size() && is_blank(text[at])) {
            ++at;
        }
        if (at == text.size() || text[at] != letter) {
            return 0;
        }
        ++at;
    }
    return at;
}

}  // namespace

std::string clean_log(std::string_view bytes) {
    const std::string text = decode_text(bytes);
    const std::vector<std::string_view> lines = split(text, "\n");
    const std::size_t width = console_width(lines);
    std::string log;
    for (const std::string_view line : lines) {
        log += without_prefixes(plain_line(line));
        log += width != 0 && columns(line) == width ? kConsoleEdge : kLineEnd;
    }
    return log;
}

std::vector<LogMessage> messages_in(std::string_view log) {
    std::vector<LogMessage> messages;
    std::size_t line_start = 0;
    std::size_t body_start = 0;
    std::size_t marker_end = 0;
    int line = 1;
    const auto start_message = [&](Topic topic, std::string_view marker, std::size_t at, std::size_t body) {
        const std::size_t start = std::max(line_start, body_start);
        if (!messages.empty()) {
            messages.back().body = log.substr(body_start, (line_start > body_start ? line_start : at) - body_start);
        }
        body_start = body;
        messages.push_back({topic, line, marker, log.substr(start, at - start), log.substr(body_start)});
    };
    for (std::size_t at = 0; at < log.size(); ++at) {
        if (log[at] == kLineEnd || log[at] == kConsoleEdge) {
            line_start = at + 1;
            ++line;
        }
        const auto length_of = [&](std::string_view marker) {
            return at >= marker_end && log[at] == marker[0] ? match_length(log.substr(at), marker) : 0;
        };
        for (const auto& [marker, topic] : kMarkers) {
            if (const std::size_t count = length_of(marker); count > 0) {
                marker_end = at + count;
                start_message(topic, marker, at, marker_end);
            }
        }
        for (const auto& [wording, topic] : kWordings) {
            if (const std::size_t count = length_of(wording); count > 0) {
                if (messages.empty() || std::ranges::any_of(log.substr(marker_end, at - marker_end), is_word)) {
                    start_message(topic, wording, at, at);
                }
                marker_end = at + count;
            }
        }
    }
    return messages;
}

}  // namespace ingot::symbols
