#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>

namespace ingot::cli {
namespace {

bool is_continuation(char letter) { return (static_cast<u8>(letter) & 0xC0U) == 0x80; }

/// The length of the character that `text` starts with, or 0 if it is not safe to print.
std::size_t printable_length(std::string_view text) {
    const auto lead = static_cast<u8>(text.front());
    const auto count = static_cast<std::size_t>(std::countl_one(lead));
    if (count == 0) {
        return lead >= 0x20 && lead != 0x7F ? 1 : 0;
    }
    if (count == 1 || count > 4 || count > text.size()) {
        return 0;
    }
    u32 code = lead & (0x7FU >> count);
    for (const char letter : text.substr(1, count - 1)) {
        if (!is_continuation(letter)) {
            return 0;
        }
        code = code << 6U | (static_cast<u8>(letter) & 0x3FU);
    }
    constexpr std::array<u32, 3> kSmallest = {0xA0, 0x800, 0x10000};  // below: overlong forms and the C1 controls
    const bool is_valid = code >= kSmallest.at(count - 2) && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
    const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return is_valid && !reorders ? count : 0;
}

void write_lines(std::FILE* stream, std::string_view text) {
    for (std::size_t start = 0; start <= text.size();) {
        const std::size_t end = std::min(text.find('\n', start), text.size());
        std::fputs((inert(text.substr(start, end - start)) + "\n").c_str(), stream);
        start = end + 1;
    }
}

std::size_t width_of(std::string_view text) { return text.size() - std::ranges::count_if(text, is_continuation); }

}  // namespace

std::string inert(std::string_view text) {
    if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
        return std::string(text);  // nearly all text, and a list of symbols has megabytes of it
    }
    std::string result;
    while (!text.empty()) {
        const std::size_t count = printable_length(text);
        result += count > 0 ? std::string(text.substr(0, count)) : fmt::format("\\x{:02x}", static_cast<u8>(text[0]));
        text.remove_prefix(std::max<std::size_t>(count, 1));
    }
    return result;
}

void print_line(std::string_view text) { write_lines(stdout, text); }

void print_note(std::string_view text) { write_lines(stderr, text); }

void print_table(std::string_view alignment, const std::vector<Row>& rows) {
    constexpr std::size_t kWidestColumn = 60;  // a longer cell pushes only its own row
    std::vector<std::size_t> widths(alignment.size());
    for (const Row& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            widths.at(column) = std::clamp(width_of(inert(row[column])), widths.at(column), kWidestColumn);
        }
    }
    for (const Row& row : rows) {
        std::string line;
        for (std::size_t column = 0; column < row.size(); ++column) {
            const std::string cell = inert(row[column]);
            const std::string padding(widths[column] - std::min(widths[column], width_of(cell)), ' ');
            line += "  " + (alignment[column] == 'r' ? padding + cell : cell + padding);
        }
        print_line(line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

std::string byte_text(i64 bytes) {
    constexpr std::array kUnits = {"kB", "MB", "GB", "TB"};
    auto amount = static_cast<double>(bytes) / 1000;
    std::size_t unit = 0;
    for (; amount >= 999.95 && unit + 1 < kUnits.size(); ++unit) {
        amount /= 1000;
    }
    return bytes < 1000 ? fmt::format("{} B", bytes) : fmt::format("{:.1f} {}", amount, kUnits.at(unit));
}

ProgressLine::ProgressLine() : visible_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() { replace(""); }

void ProgressLine::show(const std::string& stage, i64 done, i64 total) {
    constexpr i64 kBarWidth = 30;
    const std::string bar(total > 0 ? kBarWidth * done / total : 0, '#');
    replace(total > 0 ? fmt::format("{} [{:{}}] {}/{}", stage, bar, kBarWidth, done, total) : stage + " ...");
}

// Spaces rather than an escape sequence, which older Windows consoles would print.
void ProgressLine::replace(const std::string& text) {
    if (visible_) {
        const std::string line = inert(text);
        std::fputs(fmt::format("\r{}\r{}", std::string(width_, ' '), line).c_str(), stderr);
        width_ = line.size();
    }
}

}  // namespace ingot::cli
