#include "tools/provider/precompiled.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "host/library_file.h"
#include "support/sha256.h"
#include "support/text.h"

namespace ingot::provider {
namespace {

Path only_library_in(const Path& folder) {
    const std::string extension = host_target().extension();
    std::vector<Path> libraries;
    std::error_code error;
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, error)) {
        if (entry.path().extension() == extension) {
            libraries.push_back(entry.path());
        }
    }
    if (error) {
        fail("cannot read so_folder {}: {}", quoted_path(folder), error.message());
    }
    if (libraries.size() != 1) {
        fail("so_folder {} has {} {} files, but must have one, from `ingot compile`", quoted_path(folder),
             libraries.size(), extension);
    }
    return libraries[0];
}

/// What has changed since the library was compiled, or nothing.
std::optional<std::string> difference(const nlohmann::json& compiled, const Path& model) {
    if (sha256(map_file(model).view()) != compiled.value("source_sha256", "")) {
        return "a file with another SHA-256 hash than " + quoted_path(model);
    }
    for (const nlohmann::json& data : compiled.value("data_files", nlohmann::json::array())) {
        const Path file = model.parent_path() / path_from_utf8(data.value("location", ""));
        if (checksum_of(map_file(file).view()) != data.value("xxh3", "")) {
            return "weights with another hash than those in " + quoted_path(file);
        }
    }
    return std::nullopt;
}

}  // namespace

void check_hash_file(const Options& options, const Path& model) {
    if (options.check_hash != true) {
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
    expected = lower_case(expected);
    if (const std::string actual = sha256(map_file(model).view()); actual != expected) {
        fail("the SHA-256 hash of {} is {}, but {} has {}; compile this model, or give the one that was compiled",
             quoted_path(model), actual, quoted_path(file), in_quotes(expected.substr(0, 2 * actual.size())));
    }
}

bool trusts_precompiled(const Options& options, const Path& model, const std::vector<std::string>& inputs,
                        const Log& log) {
    const Path path = only_library_in(options.so_folder);
    // This refuses a file that is cut short or not Ingot's, which loading would execute.
    const nlohmann::json description = nlohmann::json::parse(description_text(path), nullptr, false);
    const nlohmann::json models = description.is_object() ? description.value("models", nlohmann::json()) : nullptr;
    if (models.size() != 1) {
        fail("{} holds {} models; compile this one alone", quoted_path(path), models.size());
    }
    const std::vector<std::string> names =
        mapped(models.at(0).at("inputs"), [](const nlohmann::json& port) -> std::string { return port.at("name"); });
    if (!std::ranges::is_permutation(names, inputs)) {
        fail("so_folder does not fit this model: the library's inputs are {}", join(names, ", ", in_quotes));
    }
    if (model.empty() && options.check_hash != false) {
        log.warning(
            "so_folder is not used, since a model that is given as bytes has no hash to check it by; give the "
            "session the model's path, or set check_hash to False if you know that they belong together");
        return false;
    }
    if (const std::optional<std::string> source = model.empty() ? std::nullopt : difference(models.at(0), model)) {
        const std::string message = fmt::format("{} was compiled from {}", quoted_path(path), *source);
        if (options.check_hash != false) {
            fail("{}, so it answers for another model; compile this one", message);
        }
        log.warning(message + ", and is used because check_hash is False");
    }
    return true;
}

LoadedLibrary load_precompiled(const Options& options, Cache& cache) {
    return LoadedLibrary::open(LibraryFiles::read(only_library_in(options.so_folder)), cache);
}

}  // namespace ingot::provider
