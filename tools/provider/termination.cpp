#include "tools/provider/termination.h"

#include <optional>

namespace ingot::provider {
namespace {

/// The API can set the flag but not read it. So this finds the byte that follows it in options of our own.
std::optional<std::size_t> find_terminate_flag() {
    constexpr std::size_t kSearchedBytes = 64;  // the options are larger, with their strings and tables
    OrtRunOptions* options = nullptr;
    check(api().CreateRunOptions(&options));
    const Owned<OrtRunOptions> owned(options, api().ReleaseRunOptions);
    const auto byte_after = [&](auto change, std::size_t offset) {
        check(change(options));
        return reinterpret_cast<const u8*>(options)[offset];
    };
    for (std::size_t offset = 0; offset < kSearchedBytes; ++offset) {
        if (byte_after(api().RunOptionsSetTerminate, offset) == 1 &&
            byte_after(api().RunOptionsUnsetTerminate, offset) == 0) {
            return offset;
        }
    }
    return std::nullopt;
}

}  // namespace

void Runs::begin(const OrtRunOptions* options) {
    const std::scoped_lock lock(mutex_);
    options_[std::this_thread::get_id()] = options;
}

void Runs::end() {
    const std::scoped_lock lock(mutex_);
    options_.erase(std::this_thread::get_id());
}

const void* Runs::terminate_flag() const {
    static const std::optional<std::size_t> offset = find_terminate_flag();
    const std::scoped_lock lock(mutex_);
    // In its parallel mode the host may call a node on another thread, which can be told only if there is one run.
    const auto run = options_.size() == 1 ? options_.begin() : options_.find(std::this_thread::get_id());
    const bool is_known = offset && run != options_.end() && run->second != nullptr;
    return is_known ? reinterpret_cast<const u8*>(run->second) + *offset : nullptr;
}

}  // namespace ingot::provider
