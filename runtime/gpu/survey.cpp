#include "runtime/gpu/survey.h"

#include "runtime/gpu/loader.h"

namespace ingot::gpu {
namespace {

using runtime::TextWriter;

#ifdef _WIN32
constexpr const char* kCudaFile = "nvcuda.dll";
constexpr const char* kOpenClFile = "OpenCL.dll";
#elif defined(__APPLE__)
constexpr const char* kCudaFile = "libcuda.dylib";
constexpr const char* kOpenClFile = "/System/Library/Frameworks/OpenCL.framework/OpenCL";
#elif defined(__ANDROID__)
constexpr const char* kCudaFile = "libcuda.so";
constexpr const char* kOpenClFile = "libOpenCL.so";
#else
constexpr const char* kCudaFile = "libcuda.so.1";
constexpr const char* kOpenClFile = "libOpenCL.so.1";
#endif

/// Whether a text such as "OpenCL 1.1 Mesa" names a version before 1.2.
bool is_before_1_2(const char* version) { return version[7] == '1' && version[8] == '.' && version[9] < '2'; }

}  // namespace

const char* cuda::Driver::name_of(Result result) const {
    const char* name = nullptr;
    return cuGetErrorName(result, &name) == kSuccess ? name : "an unknown error";
}

void cuda::Driver::open() {
    void* driver = open_driver(kCudaFile);
    if (driver == nullptr) {
        explain() << "NVIDIA's driver (" << kCudaFile << ") is not installed";
        return;
    }
    const char* missing = nullptr;
#define INGOT_BIND(name, ...) bind(driver, #name, name, missing);
    INGOT_CUDA_FUNCTIONS(INGOT_BIND)
#undef INGOT_BIND
    if (missing != nullptr) {
        explain() << "NVIDIA's driver is too old; install release 470 or later";
        return;
    }
    Result result = cuInit(0);
    result = result == kSuccess ? cuDeviceGetCount(&count) : result;
    if (result != kSuccess && result != kNoDevice) {
        count = 0;
        explain() << "NVIDIA's driver does not start: " << name_of(result);
    } else if (count == 0) {
        explain() << "NVIDIA's driver finds no device";
    }
}

void cuda::Driver::describe(i32 index, const Needs& needs, ingot_device_info& info) const {
    i32 device = 0;
    const Result result = cuDeviceGet(&device, index);
    TextWriter problem(info.problem, sizeof(info.problem));
    if (result != kSuccess) {
        problem << "it does not answer: " << name_of(result);
        return;
    }
    const auto attribute = [&](u32 which) {
        i32 value = 0;
        cuDeviceGetAttribute(&value, which, device);
        return i64{value};
    };
    size_t bytes = 0;
    cuDeviceTotalMem_v2(&bytes, device);
    cuDeviceGetName(info.name, sizeof(info.name) - 1, device);
    info.memory_bytes = bytes;
    info.kind = attribute(kIntegrated) != 0 ? INGOT_INTEGRATED_GPU : INGOT_DISCRETE_GPU;
    const i64 major = attribute(kCapabilityMajor);
    const i64 minor = attribute(kCapabilityMinor);
    if (10 * major + minor < needs.capability) {
        problem << "it is too old, with compute capability " << major << "." << minor << " where "
                << i64{needs.capability / 10} << "." << i64{needs.capability % 10} << " is needed";
    }
}

void opencl::Driver::open() {
    void* driver = open_driver(kOpenClFile);
    if (driver == nullptr) {
        explain() << "OpenCL (" << kOpenClFile << ") is not installed";
        return;
    }
    const char* missing = nullptr;
#define INGOT_BIND(result, name, ...) bind(driver, #name, name, missing);
    INGOT_OPENCL_FUNCTIONS(INGOT_BIND)
#undef INGOT_BIND
    if (missing != nullptr) {
        explain() << "the OpenCL loader is too old; install one for version 1.2 or later";
        return;
    }
    constexpr u32 kMostPlatforms = 32;
    PlatformId platforms[kMostPlatforms];
    u32 platform_count = 0;
    if (clGetPlatformIDs(kMostPlatforms, platforms, &platform_count) != kSuccess) {
        platform_count = 0;
    }
    for (u32 index = 0; index < platform_count && index < kMostPlatforms && count < kMostDevices; ++index) {
        const u32 room = kMostDevices - count;
        u32 found = 0;
        if (clGetDeviceIDs(platforms[index], kAllTypes, room, devices + count, &found) == kSuccess) {
            count += static_cast<i32>(found < room ? found : room);
        }
    }
    if (count == 0) {
        explain() << "no OpenCL driver offers a device";
    }
}

void opencl::Driver::describe(i32 index, ingot_device_info& info) const {
    char text[1024] = {};  // a driver gives nothing rather than cut its answer
    clGetDeviceInfo(devices[index], kDeviceName, sizeof(text) - 1, text, nullptr);
    TextWriter(info.name, sizeof(info.name)) << text;
    info.memory_bytes = ask<u64>(index, kMemoryBytes);
    if ((ask<u64>(index, kDeviceType) & kGpu) != 0) {
        info.kind = ask<u32>(index, kSharesHostMemory) != 0 ? INGOT_INTEGRATED_GPU : INGOT_DISCRETE_GPU;
    }
    TextWriter problem(info.problem, sizeof(info.problem));
    if (clGetDeviceInfo(devices[index], kDeviceVersion, sizeof(text) - 1, text, nullptr) != kSuccess ||
        ask<u32>(index, kIsAvailable) == 0) {
        problem << "its driver says that it is not available";
    } else if (is_before_1_2(text)) {
        problem << "it is too old, with " << text << " where 1.2 is needed";
    } else if (ask<u32>(index, kHasCompiler) == 0) {
        problem << "its driver has no compiler";
    } else if (ask<u32>(index, kIsLittleEndian) == 0) {
        problem << "it is big-endian";
    }
}

const char* name_of_type(i32 type) {
    switch (type) {
        case INGOT_CUDA: return "cuda";
        case INGOT_OPENCL: return "opencl";
        default: return "cpu";
    }
}

bool Survey::has_code_for(i32 type) const {
    return (type != INGOT_CUDA || needs_.cuda) && (type != INGOT_OPENCL || needs_.opencl);
}

const Findings& Survey::findings(i32 type) {
    const auto opened = [&](auto& driver) -> const Findings& {
        if (!has_code_for(type)) {
            driver.explain() << "this library was compiled without --device " << name_of_type(type);
        } else if (!driver.is_known) {
            driver.open();
        }
        driver.is_known = true;
        return driver;
    };
    switch (type) {
        case INGOT_CUDA: return opened(cuda_);
        case INGOT_OPENCL: return opened(opencl_);
        default: return processor_;
    }
}

ingot_device_info Survey::describe(ingot_device device) {
    ingot_device_info info{.device = device, .kind = INGOT_PROCESSOR};
    TextWriter id(info.id, sizeof(info.id));
    id << name_of_type(device.type);
    if (device.type == INGOT_CPU) {
        TextWriter(info.name, sizeof(info.name)) << "CPU";
        return info;
    }
    id << ":" << i64{device.id};
    device.type == INGOT_CUDA ? cuda_.describe(device.id, needs_, info) : opencl_.describe(device.id, info);
    return info;
}

size_t Survey::list(ingot_device_info* devices, size_t capacity) {
    size_t count = 0;
    for (const i32 type : kDeviceTypes) {
        for (i32 id = 0; id < findings(type).count; ++id, ++count) {
            if (devices != nullptr && count < capacity) {
                devices[count] = describe({.type = type, .id = id});
            }
        }
    }
    return count;
}

void Survey::write_list(TextWriter& text) {
    // A message is short, so a device that is like the one before it gets only its number.
    text << "cpu";
    ingot_device_info last{};
    for (const i32 type : kGpuTypes) {
        for (i32 id = 0; id < findings(type).count; ++id) {
            ingot_device_info info = describe({.type = type, .id = id});
            constexpr i32 kLongestName = 40;
            info.name[kLongestName] = '\0';
            text << ", " << info.id;
            if (id > 0 && runtime::same_text(info.name, last.name) && info.memory_bytes == last.memory_bytes) {
                text << " (the same)";
            } else {
                text << " (" << info.name << ", " << static_cast<i64>(info.memory_bytes >> 20U) << " MiB"
                     << (info.problem[0] != '\0' ? ", unusable)" : ")");
            }
            last = info;
        }
    }
}

}  // namespace ingot::gpu
