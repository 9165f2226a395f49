#include "toolchain/source_folder.h"

#include <utility>

#include "support/system.h"

namespace ingot {
namespace {

/// At the end, so that the lines keep the numbers that Clang's messages give them.
constexpr std::string_view kMark = "// Written by Ingot for --emit-source.";

bool is_marked(std::string_view content) { return content.rfind(kMark) != std::string_view::npos; }

/// Release 0.1.0 marked no file, but always wrote this one.
bool was_filled_by_first_release(const Path& folder) {
    try {
        const Bytes file = map_file(folder / "library.data.h");
        return file.view().starts_with("__asm__(\".section ") && !is_marked(file.view());
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

void SourceFolder::add(const Path& name, std::string_view text) {
    if (is_wanted()) {
        waiting_[name] = fmt::format("{}\n{}\n", text, kMark);
    }
}

void SourceFolder::write() {
    const std::map<Path, std::string> files = std::exchange(waiting_, {});
    const bool is_unmarked = is_wanted() && was_filled_by_first_release(folder_);
    const FileKind kind = {"a source file",
                           [&](std::string_view content) { return is_unmarked || is_marked(content); }};
    for (const auto& [name, text] : files) {
        rule_.check(folder_ / name, kind, "give --emit-source another folder");
    }
    for (const auto& [name, text] : files) {
        write_file(folder_ / name, text);
    }
}

}  // namespace ingot
