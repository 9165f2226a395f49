#include "support/files.h"

#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "support/error.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

std::string random_suffix() {
    std::random_device source;
    return fmt::format("{:08x}{:08x}", source(), source());
}

}  // namespace

Path path_from_utf8(std::string_view text) { return {std::u8string(text.begin(), text.end())}; }

std::string to_utf8(const Path& path) {
    const std::u8string text = path.u8string();
    return {text.begin(), text.end()};
}

void write_file(const Path& path, std::span<const std::string_view> pieces) {
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);  // a failure shows when the file is opened
    std::ofstream file(path, std::ios::binary);
    for (const std::string_view piece : pieces) {
        file.write(piece.data(), static_cast<std::streamsize>(piece.size()));
    }
    file.close();
    if (!file) {
        fail("cannot write {}: {}", in_quotes(to_utf8(path)), std::generic_category().message(errno));
    }
}

void write_file(const Path& path, std::string_view content) { write_file(path, std::span(&content, 1)); }

void publish_file(const Path& source, const Path& destination) {
    std::error_code error;
    fs::create_directories(destination.parent_path(), error);  // a failure shows in the next step
    fs::rename(source, destination, error);
    if (error == std::errc::cross_device_link) {
        Path neighbour = destination;
        neighbour += "." + random_suffix();
        if (fs::copy_file(source, neighbour, error)) {
            fs::rename(neighbour, destination, error);
        }
        std::error_code ignored;
        fs::remove(neighbour, ignored);
    }
    if (error) {
        fail("cannot write {}: {}", in_quotes(to_utf8(destination)), error.message());
    }
}

TemporaryFolder::TemporaryFolder() {
    std::error_code error;
    const Path parent = fs::temp_directory_path(error);
    path_ = parent / ("ingot-" + random_suffix());
    if (error || !fs::create_directory(path_, error)) {
        fail("cannot create a temporary folder ({}); set TMPDIR to a folder that you can write to", error.message());
    }
    fs::permissions(path_, fs::perms::owner_all, error);
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

}  // namespace ingot
