// Cuts a build's log into the linker's messages. link_log.cpp reads what they say.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::symbols {

// In a message, a line break is one of these two.
constexpr char kLineEnd = '\n';
constexpr char kConsoleEdge = '\r';  // the line was as long as the console is wide, so it probably goes on

enum class Topic {
    MicrosoftUndefined,
    LldUndefined,
    GnuUndefined,
    Setting,
    Architecture,
    SkippedLibrary,
    Rejected,
    Other,
};

struct LogMessage {
    Topic topic = Topic::Other;
    int line = 0;
    std::string_view marker;  // the words by which it was recognised
    std::string_view before;  // the start of the marker's line
    std::string_view body;    // from the marker to the next message
};

/// The log without colours, time stamps and MSBuild's prefixes, and with ASCII in place of typographic punctuation.
std::string clean_log(std::string_view bytes);

/// The views point into `log`, which `clean_log` made.
std::vector<LogMessage> messages_in(std::string_view log);

}  // namespace ingot::symbols
