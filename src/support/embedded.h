#pragma once

#include <span>
#include <string_view>

namespace ingot {

/// A file of the repository that the executable carries as text. cmake/Embed.cmake defines the list.
struct EmbeddedFile {
    std::string_view path;  // from the repository's root
    std::string_view text;
};

std::span<const EmbeddedFile> embedded_files();

inline std::string_view embedded_text(std::string_view path) {
    for (const EmbeddedFile& file : embedded_files()) {
        if (file.path == path) {
            return file.text;
        }
    }
    return {};
}

}  // namespace ingot
