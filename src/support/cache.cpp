#include "support/cache.h"

#include <algorithm>
#include <chrono>

#include "support/sha256.h"
#include "support/system.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr const char* kListName = "checksums";
constexpr std::size_t kNameLength = 32;
constexpr std::chrono::hours kAbandonedAfter(24);

std::string checksum_list(const Path& entry) {
    std::string list = to_utf8(entry.filename()) + "\n";
    for (const Path& file : paths_in(entry)) {
        if (file.filename() != kListName) {
            list += fmt::format("{} {}\n", checksum_of(map_file(file).view()), to_utf8(file.filename()));
        }
    }
    return list;
}

bool is_intact(const Path& entry) {
    try {
        return map_file(entry / kListName).view() == checksum_list(entry);
    } catch (const Error&) {
        return false;
    }
}

bool holds_file_in_use(const Path& entry) { return std::ranges::any_of(paths_in(entry), is_in_use); }

/// In one step, and not while Windows has one of its libraries loaded.
bool remove_entry(const Path& entry) {
    const TemporaryFolder bin(entry.parent_path());
    return !holds_file_in_use(entry) && !replace_file(entry, bin.path() / "entry");
}

Path usable_cache_folder() {
    for (const auto& [variable, below] : {std::pair("INGOT_CACHE_DIR", ""),
                                          {"XDG_CACHE_HOME", "ingot"},
                                          {"LOCALAPPDATA", "ingot"},
                                          {"HOME", ".cache/ingot"}}) {
        if (const Path value = path_from_environment(variable); !value.empty()) {
            Path folder = *below == '\0' ? value : value / below;
            const std::string name = fmt::format("{}, from {},", quoted_path(folder), variable);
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

Path cache_folder() {
    try {
        return usable_cache_folder();
    } catch (const Error&) {
        return {};
    }
}

}  // namespace

std::string checksum_of(std::string_view bytes) { return fmt::format("{:016x}", hash_bytes(bytes)); }

Cache::Cache(const Path& folder, const char* shelf, i64 limit, std::function<void(const std::string&)> warn)
    : root_(folder.empty() ? cache_folder() : folder), limit_(limit), warn_(std::move(warn)) {
    root_ = root_.empty() ? root_ : fs::absolute(root_) / shelf;
    if (std::error_code ignored; fs::create_directories(root_, ignored)) {
        fs::permissions(root_, fs::perms::owner_all, ignored);
    }
}

void Cache::get(const std::string& key, const Action& make, const Action& use) {
    const std::string name = sha256(key).substr(0, kNameLength);
    const Path entry = root_ / name;
    if (is_usable()) {
        const std::shared_ptr<void> lock = lock_folder(root_);
        if (use_if_intact(entry, use)) {
            return;
        }
    }
    const Path staged = new_folder().path() / name;
    fs::create_directory(staged);
    make(staged);
    write_file(staged / kListName, checksum_list(staged));
    if (staged.parent_path().parent_path() != root_) {
        use(staged);
        return;
    }
    const std::shared_ptr<void> lock = lock_folder(root_);
    if (!use_if_intact(entry, use)) {  // another process may have been quicker
        remove_entry(entry);
        if (replace_file(staged, entry)) {
            use(staged);
            return;
        }
        use(entry);
    }
    folders_.pop_back();
    trim(entry);
}

void Cache::erase_traces() {
    if (!warn_) {
        std::erase_if(folders_, [](const auto& folder) {
            return std::ranges::none_of(paths_in(folder->path()), holds_file_in_use);
        });
    }
}

// Whoever can write to the cache can run code in this process.
bool Cache::is_usable() const { return !root_.empty() && !others_can_write(root_); }

bool Cache::use_if_intact(const Path& entry, const Action& use) const {
    if (!is_intact(entry)) {
        return false;
    }
    std::error_code ignored;
    fs::last_write_time(entry / kListName, fs::file_time_type::clock::now(), ignored);
    use(entry);
    return true;
}

TemporaryFolder& Cache::new_folder() {
    try {
        if (!is_usable()) {
            fail("the cache folder {} cannot be made, or is not this user's alone", quoted_path(root_));
        }
        return *folders_.emplace_back(std::make_unique<TemporaryFolder>(root_));
    } catch (const Error& error) {
        if (warn_ && folders_.empty()) {
            warn_(fmt::format("{}, so nothing is kept for the next session; set the option cache_dir", error.what()));
        }
        return *folders_.emplace_back(std::make_unique<TemporaryFolder>());
    }
}

void Cache::trim(const Path& kept) const {
    struct Entry {
        Path path;
        fs::file_time_type used;
        i64 bytes = 0;
    };
    std::vector<Entry> entries;
    std::error_code error;
    i64 total = 0;
    for (const Path& path : paths_in(root_)) {
        if (to_utf8(path.filename()).starts_with('.')) {  // where a process makes an entry, unless it was killed
            if (const auto begun = fs::last_write_time(path, error);
                !error && begun < fs::file_time_type::clock::now() - kAbandonedAfter) {
                remove_entry(path);
            }
            continue;
        }
        Entry& entry = entries.emplace_back(Entry{.path = path, .used = fs::last_write_time(path / kListName, error)});
        for (const Path& file : paths_in(path)) {
            const auto bytes = static_cast<i64>(fs::file_size(file, error));
            entry.bytes += error ? 0 : bytes;
        }
        total += entry.bytes;
    }
    std::ranges::sort(entries, {}, &Entry::used);
    for (const Entry& entry : entries) {
        if (total > limit_ && entry.path != kept && remove_entry(entry.path)) {
            total -= entry.bytes;
        }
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
    constexpr i64 kLimit = i64{256} << 20;
    enum : u8 { kUntried, kFailed, kMade } state = kUntried;
    const auto make_here = [&](const Path& entry) {
        state = kFailed;
        make();
        state = kMade;
        write_file(entry / "file", map_file(file).view());
    };
    try {
        Cache({}, "objects-1", kLimit, nullptr).get(key, make_here, [&](const Path& entry) {
            write_file(file, map_file(entry / "file").view());
        });
    } catch (const std::runtime_error&) {  // a cache on a full disk only costs time
        if (state == kFailed) {
            throw;
        }
        if (state == kUntried) {
            make();
        }
    }
}

}  // namespace ingot
