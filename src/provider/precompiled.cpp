#include "provider/precompiled.h"

#include <algorithm>

#include "runner/library_file.h"
#include "support/sha256.h"

namespace ingot::provider {
namespace {

Path only_library_in(const Path& folder) {
    const std::string extension = library_extension(host_target());
    std::vector<Path> libraries;
    std::error_code error;
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, error)) {
        if (entry.path().extension() == extension) {
            libraries.push_back(entry.path());
        }
    }
    if (error) {
        fail("cannot read so_folder {}: {}", in_quotes(to_utf8(folder)), error.message());
    }
    if (libraries.size() != 1) {
        fail("so_folder {} has {} {} files, but must have one, from `ingot compile`", in_quotes(to_utf8(folder)),
             libraries.size(), extension);
    }
    return libraries[0];
}

}  // namespace

void check_hash_file(const Options& options, const Path& model) {
    if (!options.check_hash) {
        return;
    }
    if (model.empty()) {
        fail("check_hash needs the model's file; give the session its path instead of its bytes");
    }
    const Path file = options.hash_file_path.empty() ? options.so_folder / "hash.txt" : options.hash_file_path;
    if (options.hash_file_path.empty() && !std::filesystem::exists(file)) {
        return;
    }
    std::string expected(map_file(file).view());
    expected.erase(0, expected.find_first_not_of(" \t\r\n\xEF\xBB\xBF"));
    expected.erase(std::min(expected.find_first_of(" \t\r\n"), expected.size()));  // sha256sum adds the file's name
    std::ranges::transform(expected, expected.begin(),
                           [](u8 letter) { return static_cast<char>(std::tolower(letter)); });
    if (const std::string actual = sha256(map_file(model).view()); actual != expected) {
        fail("the SHA-256 hash of {} is {}, but {} has {}; compile this model, or give the one that was compiled",
             in_quotes(to_utf8(model)), actual, in_quotes(to_utf8(file)),
             in_quotes(expected.substr(0, 2 * actual.size())));
    }
}

LoadedLibrary load_precompiled(const Options& options, const Path& model, Cache& cache, const Log& log) {
    const Path path = only_library_in(options.so_folder);
    description_text(path);  // refuses a file that is cut short or not Ingot's, which loading would execute
    LoadedLibrary loaded = LoadedLibrary::open(LibraryFiles::read(path), cache);
    if (!model.empty() && sha256(map_file(model).view()) != loaded.model().source_sha256) {
        const std::string message = fmt::format("{} was compiled from a file with another SHA-256 hash than {}",
                                                in_quotes(to_utf8(path)), in_quotes(to_utf8(model)));
        if (options.check_hash) {
            fail("{}; compile this model again", message);
        }
        log.warning(message + "; check_hash makes this an error");
    }
    return loaded;
}

}  // namespace ingot::provider
