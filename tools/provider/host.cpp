#include "tools/provider/host.h"

#include <array>
#include <charconv>

namespace ingot::provider {
namespace {

// A process has one ONNX Runtime.
const OrtApi* host_api = nullptr;
u32 host_minor_version = 0;

using Version = std::array<u32, 3>;

Version parse_version(std::string_view text) {
    Version version{};
    const char* end = text.data() + text.size();
    const char* at = text.data();
    for (u32& part : version) {
        at = std::from_chars(at, end, part).ptr;
        at += at != end && *at == '.' ? 1 : 0;
    }
    return version;
}

void write_to(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) {
    api().ReleaseStatus(api().Logger_LogMessage(logger, level, message.c_str(), ORT_TSTR("ingot"), 0, kProviderName));
}

}  // namespace

OrtStatus* connect_to_host(const OrtApiBase& base) {
    constexpr Version kOldest = {1, 23, 1};
    const Version version = parse_version(base.GetVersionString());
    host_minor_version = version[0] > 1 ? ~u32{0} : version[1];
    host_api = version >= kOldest ? base.GetApi(api_version()) : nullptr;
    if (host_api != nullptr) {
        return nullptr;
    }
    const std::string message = fmt::format("{} needs ONNX Runtime {} or later, but this is {}; upgrade it",
                                            kProviderName, join(kOldest, "."), base.GetVersionString());
    return base.GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
}

const OrtApi& api() { return *host_api; }

u32 host_release() { return host_minor_version; }

void check(OrtStatus* status) {
    if (status != nullptr) {
        const Owned<OrtStatus> owned(status, api().ReleaseStatus);
        fail("{}", api().GetErrorMessage(status));
    }
}

OrtStatus* new_status(OrtErrorCode code, const char* message) {
    return api().CreateStatus(code, fmt::format("{}: {}", kProviderName, message).c_str());
}

void Log::write(OrtLoggingLevel level, const std::string& message) const {
    if (level < ask(api().Logger_GetLoggingSeverityLevel, logger_)) {
        held_->messages.emplace_back(level, message);
    } else {
        write_to(logger_, level, message);
    }
}

void Log::pass_held_to(const OrtKernelContext* run) const {
    if (!held_->is_passed && !held_->is_passed.exchange(true)) {
        for (const auto& [level, message] : std::exchange(held_->messages, {})) {
            write_to(ask(api().KernelContext_GetLogger, run), level, message);
        }
    }
}

}  // namespace ingot::provider
