// Reads what link.exe, lld-link and GNU ld print, as people save it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/symbols/binary.h"

namespace ingot::symbols {

/// A linker names a missing symbol as it is, or only by its declaration.
struct Spelling {
    std::string text;  // without `__imp_`
    bool demangled = false;
    bool imported = false;

    bool operator==(const Spelling&) const = default;
};

enum class Linker { Unknown, Microsoft, Lld, Gnu };

struct Reference {
    /// The likeliest first. There are several where a line may have been wrapped inside the name.
    std::vector<Spelling> spellings;
    std::string object;  // that wants it, if the log says
    Linker linker = Linker::Unknown;
    Machine machine = Machine::Unknown;
};

constexpr std::string_view kMachineKey = "machine";

/// Files that disagree about their machine or about a `Setting`. Each list holds what the log gives of it.
struct Conflict {
    std::string key;
    std::vector<std::string> values;
    std::vector<std::string> files;

    bool operator==(const Conflict&) const = default;
};

/// A file that link.exe calls invalid or corrupt.
struct Rejection {
    std::string file;  // if the log says
    bool is_for_comdat = false;
    u64 section = 0;  // of the COMDAT, from 1, if the log says

    bool operator==(const Rejection&) const = default;
};

struct LinkLog {
    std::vector<Reference> references;
    std::vector<Conflict> conflicts;
    std::vector<Rejection> rejections;
    std::vector<int> unreadable_lines;  // where a message starts whose symbol could not be made out

    bool empty() const { return references.empty() && conflicts.empty() && rejections.empty(); }
};

/// In a text with no linker's message, each mangled name counts as a missing symbol.
LinkLog parse_link_log(std::string_view bytes);

}  // namespace ingot::symbols
