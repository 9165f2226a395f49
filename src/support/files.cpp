#include "support/files.h"

#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "support/error.h"
#include "support/system.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestWrite = 1U << 26U;

std::string random_suffix() {
    std::random_device source;
    return fmt::format("{:08x}{:08x}", source(), source());
}

std::error_code create_private_folder(const Path& path) {
    std::error_code error;
    if (fs::create_directory(system_path(path), error)) {
        std::error_code ignored;  // some file systems have no permissions
        fs::permissions(system_path(path), fs::perms::owner_all, ignored);
    } else if (!error) {
        error = std::make_error_code(std::errc::file_exists);
    }
    return error;
}

}  // namespace

Path path_from_utf8(std::string_view text) { return {std::u8string(text.begin(), text.end())}; }

std::string to_utf8(const Path& path) {
    const std::u8string text = path.u8string();
    return {text.begin(), text.end()};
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
        fail("cannot write {}: {}", in_quotes(to_utf8(path)), std::generic_category().message(errno));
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
        fail("cannot write {}: {}", in_quotes(to_utf8(destination)), error.message());
    }
}

TemporaryFolder::TemporaryFolder() {
    std::error_code error;
    path_ = fs::absolute(fs::temp_directory_path(error) / ("ingot-" + random_suffix()));
    error = error ? error : create_private_folder(path_);
    if (error) {
        fail("cannot create a temporary folder ({}); set TMPDIR to a folder that you can write to", error.message());
    }
}

TemporaryFolder::TemporaryFolder(const Path& parent) : path_(parent / (".ingot-" + random_suffix())) {
    if (const std::error_code error = create_private_folder(path_)) {
        fail("cannot write in the folder {}: {}", in_quotes(to_utf8(parent)), error.message());
    }
}

}  // namespace ingot
