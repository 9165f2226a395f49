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

Path usable_cache_folder() {
    for (const auto& [variable, below] : {std::pair("INGOT_CACHE_DIR", ""),
                                          {"XDG_CACHE_HOME", "ingot"},
                                          {"LOCALAPPDATA", "ingot"},
                                          {"HOME", ".cache/ingot"}}) {
        if (const Path value = path_from_environment(variable); !value.empty()) {
            Path folder = *below == '\0' ? value : value / below;
            const std::string name = fmt::format("{}, from {},", in_quotes(to_utf8(folder)), variable);
            std::error_code error;
            if (fs::create_directories(folder, error)) {
                fs::permissions(folder, fs::perms::owner_all, error);
            }
            if (error) {
                fail("{} cannot be made a folder: {}", name, error.message());
            }
            if (others_can_write(folder)) {  // they could put code in every library
                fail("{} belongs to another user, or lets others write to it", name);
            }
            return folder;
        }
    }
    fail("there is no home folder");
}

}  // namespace

Path cache_folder() {
    try {
        return usable_cache_folder();
    } catch (const Error&) {
        return {};
    }
}

std::string cache_problem() {
    try {
        const Path folder = usable_cache_folder();
        const InterruptionScope interruptions;
        const TemporaryFolder trial(folder);
        return {};
    } catch (const Error& error) {
        return fmt::format(
            "nothing is cached, so compiling takes longer ({}); set INGOT_CACHE_DIR to a folder of your own",
            error.what());
    }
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
