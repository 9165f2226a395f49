#include "support/overwrite.h"

#include "support/system.h"

namespace ingot {

namespace fs = std::filesystem;

void OverwriteRule::check(const Path& file, const FileKind& kind, std::string_view way_out) const {
    const std::string name = quoted_path(file);
    std::error_code ignored;
    // A folder on the way that does not exist yet may be made, and then "new/../x" is "x".
    const Path resolved = fs::weakly_canonical(system_path(file), ignored);
    const Path place = fs::exists(system_path(file), ignored) ? system_path(file) : resolved;
    if (fs::is_directory(place, ignored)) {
        fail("cannot write {}: it is a folder", name);
    }
    if (!fs::is_regular_file(place, ignored)) {
        return;
    }
    for (const Path& input : inputs) {
        if (fs::equivalent(place, system_path(input), ignored)) {
            fail<UsageError>("{} is an input{}, so it is never replaced; {}", name,
                             input == file ? "" : ", as " + quoted_path(input), way_out);
        }
    }
    if (stays_in_use(place)) {
        fail("cannot write {}: a running program has it loaded; close that program, or {}", name, way_out);
    }
    if (!force && fs::file_size(place, ignored) > 0 && !kind.recognises(map_file(place).view())) {
        fail("{} exists, and is not {} that Ingot made; {}, or replace it with --force", name, kind.name, way_out);
    }
}

void write_output(const Path& file, std::string_view content) {
    std::error_code ignored;
    if (const fs::file_status status = fs::symlink_status(system_path(file), ignored);
        fs::exists(status) && !fs::is_regular_file(status)) {
        write_file(file, content);
        return;
    }
    const Path folder = file.has_parent_path() ? file.parent_path() : ".";
    fs::create_directories(system_path(folder), ignored);
    const InterruptionScope interruptions;
    const TemporaryFolder stage(folder);
    write_file(stage.path() / "new", content);
    publish_file(stage.path() / "new", file);
}

}  // namespace ingot
