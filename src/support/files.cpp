#include "support/files.h"

#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "support/error.h"
#include "support/system.h"
#include "support/text.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestWrite = 1U << 26U;

std::string random_suffix() {
    std::random_device source;
    return fmt::format("{:08x}{:08x}", source(), source());
}

/// A file in each temporary folder, which its process holds. It has the folder's name in it, so that a copy that
/// somebody made of the folder is never taken for one. python/ingot/_compile.py makes them too.
constexpr const char* kClaimName = ".ingot-claim";

bool is_abandoned(const Path& folder) {
    std::error_code ignored;
    if (fs::is_symlink(system_path(folder), ignored) || !is_own(folder)) {
        return false;
    }
    try {
        return map_file(folder / kClaimName).view() == to_utf8(folder.filename()) && is_unclaimed(folder / kClaimName);
    } catch (const Error&) {
        return false;
    }
}

void remove_abandoned_folders(const Path& parent, std::string_view prefix) {
    for (const Path& path : paths_in(parent / ".")) {
        const Path name = path.filename();
        if (name.native().starts_with(Path(prefix).native()) && is_abandoned(parent / name)) {
            remove_folder(parent / name);
        }
    }
}

}  // namespace

Path path_from_utf8(std::string_view text) { return {std::u8string(text.begin(), text.end())}; }

std::string to_utf8(const Path& path) {
    const std::u8string text = path.u8string();
    return {text.begin(), text.end()};
}

std::string quoted_path(const Path& path) { return in_quotes(to_utf8(path)); }

std::string lower_case_extension(const Path& path) { return lower_case(to_utf8(path.extension())); }

bool is_file(const Path& path) {
    std::error_code ignored;
    return fs::is_regular_file(system_path(path), ignored);
}

std::vector<Path> paths_in(const Path& folder) {
    std::error_code error;
    std::vector<Path> paths;
    for (fs::directory_iterator item(system_path(folder), error); !error && item != fs::directory_iterator();
         item.increment(error)) {
        paths.push_back(folder / item->path().filename());
    }
    std::ranges::sort(paths);
    return paths;
}

void write_file(const Path& path, std::span<const std::string_view> pieces) {
    std::error_code ignored;
    fs::create_directories(system_path(path.parent_path()), ignored);  // a failure shows when the file is opened
    std::ofstream file(system_path(path), std::ios::binary);
    for (const std::string_view piece : pieces) {
        for (std::size_t at = 0; at < piece.size(); at += kLargestWrite) {
            check_interruption();
            file.write(piece.data() + at, static_cast<std::streamsize>(std::min(kLargestWrite, piece.size() - at)));
        }
    }
    file.close();
    if (!file) {
        fail("cannot write {}: {}", quoted_path(path), std::generic_category().message(errno));
    }
}

void write_file(const Path& path, std::string_view content) { write_file(path, std::span(&content, 1)); }

void publish_file(const Path& source, const Path& destination) {
    std::error_code error = replace_file(source, destination);
    if (error == std::errc::cross_device_link) {
        const TemporaryFolder neighbour(destination.parent_path());
        const Path copy = neighbour.path() / "copy";
        if (fs::copy_file(system_path(source), system_path(copy), error)) {
            error = replace_file(copy, destination);
        }
    }
    if (error) {
        fail("cannot write {}: {}", quoted_path(destination), error.message());
    }
}

TemporaryFolder::TemporaryFolder() {
    std::error_code error;
    const Path parent = fs::temp_directory_path(error);
    error = error ? error : create(fs::absolute(parent), "ingot-");
    if (error) {
        fail("cannot create a temporary folder ({}); set TMPDIR to a folder that you can write to", error.message());
    }
}

TemporaryFolder::TemporaryFolder(const Path& parent) {
    if (const std::error_code error = create(parent, ".ingot-")) {
        fail("cannot write in the folder {}: {}", quoted_path(parent), error.message());
    }
}

TemporaryFolder::~TemporaryFolder() {
    claim_.reset();
    remove_folder(path_);
}

std::error_code TemporaryFolder::create(const Path& parent, std::string_view prefix) {
    remove_abandoned_folders(parent, prefix);
    const std::string name = std::string(prefix) + random_suffix();
    path_ = parent / name;
    const std::error_code error = create_private_folder(path_);
    claim_ = error ? nullptr : claim_file(path_ / kClaimName, name);
    return error;
}

}  // namespace ingot
