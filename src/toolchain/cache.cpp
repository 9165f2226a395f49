#include "toolchain/cache.h"

#include "support/system.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kChecksumLength = 16;

std::string checksum(std::string_view bytes) { return fmt::format("{:016x}", hash_bytes(bytes)); }

bool reuse(const Path& entry, const Path& file) {
    try {
        const Bytes stored = map_file(entry);
        const std::string_view content = stored.view().substr(std::min(kChecksumLength, stored.size()));
        write_file(file, content);
        return stored.view().starts_with(checksum(content));
    } catch (const Error&) {
        return false;
    }
}

void remember(const Path& entry, const Path& file) {
    try {
        const Bytes content = map_file(file);
        Path staged = file;
        write_file(staged += ".entry", checksum(content.view()).append(content.view()));
        publish_file(staged, entry);
    } catch (const Error&) {
        return;  // the next compile makes it again
    }
}

}  // namespace

Path cache_folder() {
    for (const auto& [variable, below] : {std::pair("INGOT_CACHE_DIR", ""),
                                          {"XDG_CACHE_HOME", "ingot"},
                                          {"LOCALAPPDATA", "ingot"},
                                          {"HOME", ".cache/ingot"}}) {
        if (const Path value = path_from_environment(variable); !value.empty()) {
            const Path folder = *below == '\0' ? value : value / below;
            std::error_code error;
            if (fs::create_directories(folder, error)) {
                fs::permissions(folder, fs::perms::owner_all, error);
            }
            // Whoever can write to the cache can put code in every library.
            return error || others_can_write(folder) ? Path() : folder;
        }
    }
    return {};
}

void make_or_reuse(const std::string& key, const Path& file, const std::function<void()>& make) {
    const Path folder = cache_folder();
    const Path entry = folder / (checksum(key) + ".object");
    if (folder.empty() || !reuse(entry, file)) {
        make();
        if (!folder.empty()) {
            remember(entry, file);
        }
    }
}

}  // namespace ingot
