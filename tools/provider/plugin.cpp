// The two functions that the library exports, and the tables of callbacks through which the host reaches a `Provider`.
#include <algorithm>

#include "support/version.h"
#include "tools/provider/provider.h"

namespace ingot::provider {
namespace {

struct ComputeCallbacks : OrtNodeComputeInfo {
    std::function<void(OrtKernelContext*)> run;

    explicit ComputeCallbacks(std::function<void(OrtKernelContext*)> work)
        : OrtNodeComputeInfo{}, run(std::move(work)) {
        ort_version_supported = api_version();
        CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
            *state = nullptr;
            return nullptr;
        };
        Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
            return guarded([&] { static_cast<ComputeCallbacks*>(self)->run(context); });
        };
        ReleaseState = [](OrtNodeComputeInfo*, void*) {};
    }
};

struct ProviderCallbacks : OrtEp {
    Provider provider;

    ProviderCallbacks(const std::map<std::string, std::string>& session_options, const OrtLogger* logger)
        : OrtEp{}, provider(session_options, Log(logger)) {
        ort_version_supported = api_version();
        GetName = [](const OrtEp*) noexcept { return kProviderName; };
        GetCapability = get_capability;
        Compile = compile;
        OnRunStart = [](OrtEp* self, const OrtRunOptions* options) noexcept {
            return guarded([&] { static_cast<ProviderCallbacks*>(self)->provider.runs.begin(options); });
        };
        OnRunEnd = [](OrtEp* self, const OrtRunOptions*, bool) noexcept {
            return guarded([&] { static_cast<ProviderCallbacks*>(self)->provider.runs.end(); });
        };
        ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** infos, std::size_t count) noexcept {
            for (OrtNodeComputeInfo* info : std::span(infos, count)) {
                delete static_cast<ComputeCallbacks*>(info);
            }
        };
    }

    static OrtStatus* get_capability(OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
        return guarded([&] {
            Provider& provider = static_cast<ProviderCallbacks*>(self)->provider;
            const OrtNodeFusionOptions fusion{.ort_version_supported = api_version(),
                                              .drop_constant_initializers = provider.freezes_weights()};
            for (const HostNodes& nodes : provider.claim(graph)) {
                check(
                    api().GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &fusion));
            }
        });
    }

    static OrtStatus* compile(OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, std::size_t count,
                              OrtNodeComputeInfo** infos, OrtNode** contexts) noexcept {
        return guarded([&] {
            Provider& provider = static_cast<ProviderCallbacks*>(self)->provider;
            for (std::size_t index = 0; index < count; ++index) {
                Provider::Prepared prepared = provider.prepare(graphs[index], fused[index], count == 1);
                infos[index] = std::make_unique<ComputeCallbacks>(std::move(prepared.run)).release();
                if (prepared.context) {
                    contexts[index] = prepared.context.release();
                }
            }
        });
    }
};

std::map<std::string, std::string> entries_of(const OrtSessionOptions* options) {
    const Owned<OrtKeyValuePairs> pairs(ask(api().GetSessionOptionsConfigEntries, options), api().ReleaseKeyValuePairs);
    const char* const* keys = nullptr;
    const char* const* values = nullptr;
    std::size_t count = 0;
    api().GetKeyValuePairs(pairs.get(), &keys, &values, &count);
    std::map<std::string, std::string> entries;
    for (std::size_t index = 0; index < count; ++index) {
        entries[keys[index]] = values[index];
    }
    return entries;
}

// To the host this is a provider for the CPU, whose tensors it takes and gives; the option `device` does the rest.
// Python drops a provider that lists no device with the `device_id` of its options, so there is an entry for each
// number. It looks for the number under this key, whatever the kind of device.
OrtStatus* list_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware, std::size_t hardware_count,
                        OrtEpDevice** devices, std::size_t capacity, std::size_t* count) noexcept {
    constexpr std::size_t kMostDevices = 8;
    const std::span all(hardware, hardware_count);
    const auto cpu = std::ranges::find(all, OrtHardwareDeviceType_CPU, api().HardwareDevice_Type);
    return guarded([&] {
        for (*count = 0; cpu != all.end() && *count < std::min(capacity, kMostDevices); ++*count) {
            OrtKeyValuePairs* metadata = nullptr;
            api().CreateKeyValuePairs(&metadata);
            const Owned<OrtKeyValuePairs> owned(metadata, api().ReleaseKeyValuePairs);
            api().AddKeyValuePair(metadata, "cuda_device_id", std::to_string(*count).c_str());
            check(api().GetEpApi()->CreateEpDevice(factory, *cpu, metadata, nullptr, devices + *count));
        }
    });
}

template <class T>
OrtStatus* give_none(T** result) {
    *result = nullptr;
    return nullptr;
}

OrtEpFactory* new_factory() {
    auto* factory = new OrtEpFactory{.ort_version_supported = api_version()};
    factory->GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    factory->GetVendor = [](const OrtEpFactory*) noexcept { return "Ingot"; };
    factory->GetVendorId = [](const OrtEpFactory*) noexcept { return u32{0}; };
    factory->GetVersion = [](const OrtEpFactory*) noexcept { return kVersion; };
    factory->GetSupportedDevices = list_devices;
    factory->CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*, std::size_t,
                           const OrtSessionOptions* options, const OrtLogger* logger, OrtEp** provider) noexcept {
        return guarded([&] { *provider = std::make_unique<ProviderCallbacks>(entries_of(options), logger).release(); });
    };
    factory->ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
        delete static_cast<ProviderCallbacks*>(provider);
    };

    // The provider has no memory or streams of its own, but the host calls these without a look.
    factory->CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                                  OrtAllocator** allocator) noexcept { return give_none(allocator); };
    factory->ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    factory->CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept {
        return give_none(transfer);
    };
    factory->IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
    factory->CreateSyncStreamForDevice = [](OrtEpFactory*, const OrtMemoryDevice*, const OrtKeyValuePairs*,
                                            OrtSyncStreamImpl** stream) noexcept { return give_none(stream); };
    return factory;
}

}  // namespace
}  // namespace ingot::provider

#ifdef _WIN32
#define INGOT_EXPORT extern "C" __declspec(dllexport)
#else
#define INGOT_EXPORT extern "C" __attribute__((visibility("default")))
#endif

// Hosts before 1.23 pass other parameters after `base`, so those are not touched until the version is known.
// NOLINTNEXTLINE(readability-identifier-naming)
INGOT_EXPORT OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                          const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t capacity,
                                          size_t* count) {
    using namespace ingot::provider;
    if (OrtStatus* refusal = connect_to_host(*base)) {
        return refusal;
    }
    return guarded([&] {
        INGOT_ASSERT(capacity > 0);
        factories[0] = new_factory();
        *count = 1;
    });
}

// NOLINTNEXTLINE(readability-identifier-naming)
INGOT_EXPORT OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
    delete factory;
    return nullptr;
}
