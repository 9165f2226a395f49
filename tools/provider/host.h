// The provider's way to ONNX Runtime: a table of functions that the host hands over. Nothing of it is linked.
#pragma once

#include <onnxruntime_c_api.h>

static_assert(ORT_API_VERSION >= 24, "the installed ONNX Runtime is too old; set INGOT_DEPENDENCY_SOURCES to upstream");

#include <atomic>
#include <memory>
#include <vector>

#include "include/ingot/ingot.hpp"
#include "support/error.h"

namespace ingot::provider {

constexpr const char* kProviderName = "IngotExecutionProvider";

/// Agrees on a version of the API. Returns an error for a host that is too old.
OrtStatus* connect_to_host(const OrtApiBase& base);

const OrtApi& api();
/// The host's release, such as 24 for 1.24.2. It may be later than the API that was agreed on.
u32 host_release();
/// Fixed here, so that headers of later releases give the same plugin.
constexpr u32 kNewestApi = 24;
static_assert(kNewestApi <= ORT_API_VERSION);
inline u32 api_version() { return host_release() < kNewestApi ? host_release() : kNewestApi; }

/// Releases a status, and throws it as an `Error` unless it is success.
void check(OrtStatus* status);

OrtStatus* new_status(OrtErrorCode code, const char* message);

/// For a function that the host calls: turns whatever `work` throws into a status.
template <class Work>
OrtStatus* guarded(Work work) noexcept {
    try {
        work();
        return nullptr;
    } catch (const Exception& error) {
        return new_status(error.code() == INGOT_INVALID_INPUT ? ORT_INVALID_ARGUMENT : ORT_FAIL, error.what());
    } catch (const std::exception& error) {
        return new_status(ORT_FAIL, error.what());
    }
}

/// Calls one of the host's getters, which give their result through a last parameter.
template <class Object, class Result>
Result ask(OrtStatus* (*getter)(const Object*, Result*) noexcept, const Object* object) {
    Result result{};
    check(getter(object, &result));
    return result;
}

/// The same for a pair that counts items and then lists them.
template <class Object, class Item>
std::vector<Item> ask(OrtStatus* (*count)(const Object*, std::size_t*) noexcept,
                      OrtStatus* (*list)(const Object*, Item*, std::size_t) noexcept, const Object* object) {
    std::vector<Item> items(ask(count, object));
    if (!items.empty()) {
        check(list(object, items.data(), items.size()));
    }
    return items;
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// The session's log. Python's `providers=[...]` gives a provider the process's log instead, and the session's comes
/// only with a run. So what the former is too strict to show is held until then.
class Log {
public:
    explicit Log(const OrtLogger* logger) : logger_(logger) {}

    void pass_held_to(const OrtKernelContext* run) const;

    void verbose(const std::string& message) const { write(ORT_LOGGING_LEVEL_VERBOSE, message); }
    void info(const std::string& message) const { write(ORT_LOGGING_LEVEL_INFO, message); }
    void warning(const std::string& message) const { write(ORT_LOGGING_LEVEL_WARNING, message); }

private:
    struct Held {
        std::vector<std::pair<OrtLoggingLevel, std::string>> messages;
        std::atomic<bool> is_passed = false;
    };

    void write(OrtLoggingLevel level, const std::string& message) const;

    const OrtLogger* logger_;
    std::shared_ptr<Held> held_ = std::make_shared<Held>();
};

}  // namespace ingot::provider
