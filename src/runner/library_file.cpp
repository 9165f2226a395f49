#include "runner/library_file.h"

#include <charconv>

#include "support/error.h"
#include "toolchain/build.h"

namespace ingot {

bool is_static_library(const Path& path) { return map_file(path).view().starts_with("!<arch>\n"); }

bool is_library_file(const Path& path) {
    const Bytes file = map_file(path);
    const std::string_view start = file.view();
    return start.starts_with("\177ELF") || start.starts_with("MZ") || start.starts_with("\xcf\xfa\xed\xfe") ||
           is_static_library(path);
}

std::string description_text(const Path& library) {
    constexpr std::size_t kDigits = 16;
    const Bytes file = map_file(library);
    std::string_view rest = file.view();
    for (std::size_t at = 0; (at = rest.find(kDescriptionMarker)) != std::string_view::npos;) {
        rest.remove_prefix(at + kDescriptionMarker.size());
        std::size_t size = 0;
        if (rest.size() < kDigits ||
            std::from_chars(rest.data(), rest.data() + kDigits, size).ptr != rest.data() + kDigits) {
            continue;
        }
        if (size > rest.size() - kDigits) {
            fail("{} is truncated; copy or compile it again", in_quotes(to_utf8(library)));
        }
        return std::string(rest.substr(kDigits, size));
    }
    fail("{} holds no model: it was not made by Ingot{}", in_quotes(to_utf8(library)),
         is_static_library(library) ? ", or is the import library of a DLL" : "");
}

}  // namespace ingot
