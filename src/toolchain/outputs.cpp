#include "toolchain/outputs.h"

#include "support/system.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

Path or_current(const Path& folder) { return folder.empty() ? "." : folder; }

fs::file_status status_of(const Path& path) {
    std::error_code ignored;
    return fs::status(system_path(path), ignored);
}

}  // namespace

void check_output_folder(const Path& output) {
    const Path folder = or_current(output.parent_path());
    if (status_of(folder).type() == fs::file_type::not_found) {
        fail("cannot write {}: the folder {} does not exist; create it first", quoted_path(output),
             quoted_path(folder));
    }
    const InterruptionScope interruptions;
    const TemporaryFolder trial(folder);
}

Outputs::Outputs(const Path& library) : folder_(library.parent_path()), stage_(or_current(folder_)) {}

Path Outputs::staged(const File& file) const { return stage_.path() / fmt::format("new{}", &file - files_.data()); }

Path Outputs::backup(const File& file) const { return stage_.path() / fmt::format("old{}", &file - files_.data()); }

Path Outputs::add(const Path& file_name) { return staged(files_.emplace_back(File{.name = file_name})); }

void Outputs::add_copy(const Path& file) {
    if (std::error_code error; !fs::copy_file(system_path(file), system_path(add(file.filename())), error)) {
        fail("cannot write {}: {}", quoted_path(folder_ / file.filename()), error.message());
    }
}

void Outputs::add_merged(const Path& file_name, std::function<std::string(std::string_view)> merge) {
    files_.push_back({.name = file_name, .merge = std::move(merge)});
}

void Outputs::prepare(const File& file) const {
    const Path place = folder_ / file.name;
    const bool exists = fs::exists(status_of(place));
    if (file.merge) {
        write_file(staged(file), file.merge((exists ? map_file(place) : Bytes()).view()));
    }
    if (exists) {
        std::error_code error;
        fs::create_hard_link(system_path(place), system_path(backup(file)), error);
        if (error && !fs::copy_file(system_path(place), system_path(backup(file)), error)) {
            fail("cannot replace {}: {}", quoted_path(place), error.message());
        }
    }
}

void Outputs::restore(const File& file) const {
    const Path place = folder_ / file.name;
    if (std::error_code error = replace_file(backup(file), place); error == std::errc::no_such_file_or_directory) {
        fs::remove(system_path(place), error);
    }
}

std::vector<Path> Outputs::publish() {
    const std::shared_ptr<void> lock = lock_folder(or_current(folder_));
    for (const File& file : files_) {
        prepare(file);
    }
    check_interruption();
    std::vector<Path> published;
    for (const File& file : files_) {
        const Path place = folder_ / file.name;
        if (const std::error_code error = replace_file(staged(file), place)) {
            for (const File& done : std::span(files_).first(published.size())) {
                restore(done);
            }
            fail("cannot write {}: {}", quoted_path(place), error.message());
        }
        published.push_back(place);
    }
    return published;
}

}  // namespace ingot
