#include "tools/provider/library_files.h"

#include "support/system.h"

namespace ingot::provider {
namespace {

/// A signed DLL as it was before it was signed. Any other file as it is.
///
/// Signing appends the certificates, points an entry of the header at them, and sets the header's checksum. The linker
/// leaves those two zero, and ends the file at a multiple of the certificates' alignment.
Bytes without_signature(const Bytes& library) {
    constexpr std::size_t kHeaderPointerAt = 0x3C;
    constexpr std::size_t kChecksumAt = 24 + 64;  // from the PE header, for 64 bits
    constexpr std::size_t kCertificatesEntryAt = 24 + 144;
    const std::string_view file = library.view();
    const auto number_at = [&](std::size_t offset) {
        return offset + 4 <= file.size() ? number_in(file.substr(offset, 4)) : 0;
    };
    const std::size_t header = number_at(kHeaderPointerAt);
    const std::size_t entry = header + kCertificatesEntryAt;
    const std::size_t start = number_at(entry);
    if (!file.starts_with("MZ") || start < entry + 8 || start + number_at(entry + 4) != file.size()) {
        return library;
    }
    std::string unsigned_file(file.substr(0, start));
    unsigned_file.replace(header + kChecksumAt, 4, 4, '\0').replace(entry, 8, 8, '\0');
    return Bytes(std::move(unsigned_file));
}

}  // namespace

Path weight_file_of(Path library) { return library += ".weights"; }

LibraryFiles LibraryFiles::read(const Path& library) {
    const Path weights = weight_file_of(library);
    return {.library = map_file(library),
            .weights = std::filesystem::exists(system_path(weights)) ? map_file(weights) : Bytes()};
}

void LibraryFiles::write(const Path& library_path) const {
    const TemporaryFolder folder(library_path.parent_path());
    for (const auto& [bytes, path] : {std::pair(weights, weight_file_of(library_path)), {library, library_path}}) {
        if (bytes.size() != 0) {
            write_file(folder.path() / "file", bytes.view());
            publish_file(folder.path() / "file", path);
        }
    }
}

std::string LibraryFiles::checksum() const {
    return checksum_of(checksum_of(library.view()) + checksum_of(weights.view()));
}

std::string LibraryFiles::unsigned_checksum() const {
    return LibraryFiles{.library = without_signature(library), .weights = weights}.checksum();
}

LoadedLibrary LoadedLibrary::open(const Path& path) {
    LoadedLibrary loaded{.library = Library(system_path(path)),
                         .weight_file = to_utf8(system_path(std::filesystem::absolute(weight_file_of(path))))};
    if (const std::size_t count = loaded.library.info().model_count; count != 1) {
        fail("the library holds {} models; compile this one alone", count);
    }
    return loaded;
}

LoadedLibrary LoadedLibrary::open(const LibraryFiles& files, Cache& cache) {
    const std::string name = "model" + host_target().extension();
    std::optional<LoadedLibrary> loaded;
    cache.get(
        "copy " + files.checksum(), [&](const Path& folder) { files.write(folder / name); },
        [&](const Path& folder) { loaded = open(folder / name); });
    return *loaded;
}

}  // namespace ingot::provider
