#include "host/library_file.h"

#include "contract/files.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot {
namespace {

/// An ELF file ends with its section table. The loader would crash on one that is cut short, not refuse it.
bool is_truncated_elf(std::string_view file) {
    const std::string_view table_offset =
        file.starts_with("\177ELF\1") ? segment(file, 0x20, 4) : segment(file, 0x28, 8);
    return file.starts_with("\177ELF") && number_in(table_offset) > file.size();
}

}  // namespace

bool is_static_library(const Path& path) { return is_archive(map_file(path).view()); }

bool is_library_file(const Path& path) {
    const Bytes file = map_file(path);
    const std::string_view start = file.view();
    return start.starts_with("\177ELF") || start.starts_with("MZ") || start.starts_with("\xcf\xfa\xed\xfe") ||
           start.starts_with(std::string_view("\0asm", 4)) || is_archive(start);
}

std::string description_text(const Path& library) {
    constexpr std::size_t kDigits = 16;
    const Bytes file = map_file(library);
    std::string_view rest = file.view();
    for (std::size_t at = 0; (at = rest.find(runtime::kDescriptionMarker)) != std::string_view::npos;) {
        rest.remove_prefix(at + std::string_view(runtime::kDescriptionMarker).size());
        const std::optional<u64> size = number_from(rest.substr(0, kDigits));
        if (rest.size() < kDigits || !size) {
            continue;
        }
        if (*size > rest.size() - kDigits || is_truncated_elf(file.view())) {
            fail("{} is truncated; copy or compile it again", quoted_path(library));
        }
        return std::string(rest.substr(kDigits, *size));
    }
    fail("{} holds no model: it was not made by Ingot{}", quoted_path(library),
         is_static_library(library) ? ", or is the import library of a DLL" : "");
}

}  // namespace ingot
