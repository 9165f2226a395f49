// Finding the drivers and their devices. `ingot devices` runs the same code.
#pragma once

#include "include/ingot/devices.h"
#include "runtime/core/status.h"
#include "runtime/gpu/cuda_api.h"
#include "runtime/gpu/opencl_api.h"

namespace ingot::gpu {

/// What a library's code asks of a device.
struct Needs {
    bool cuda = true;  // whether it has code for that driver at all
    bool opencl = true;
    i32 capability = 0;
};

/// What opening a driver has shown.
struct Findings {
    bool is_known = false;
    i32 count = 0;
    char absence[96] = {};  // why there are no devices

    runtime::TextWriter explain() { return {absence, sizeof(absence)}; }
};

namespace cuda {

struct Driver : Functions, Findings {
    void open();
    void describe(i32 index, const Needs& needs, ingot_device_info& info) const;
    const char* name_of(Result result) const;
};

}  // namespace cuda

namespace opencl {

struct Driver : Functions, Findings {
    void open();
    void describe(i32 index, ingot_device_info& info) const;

    /// Zero if the device does not answer.
    template <class T>
    T ask(i32 index, u32 question) const {
        T answer{};
        clGetDeviceInfo(devices[index], question, sizeof(T), &answer, nullptr);  // NOLINT(bugprone-sizeof-expression)
        return answer;
    }

    static constexpr i32 kMostDevices = 64;
    DeviceId devices[kMostDevices] = {};  // of all platforms, in the loader's order
};

}  // namespace opencl

/// The types of device, in the order that they are listed in.
constexpr i32 kDeviceTypes[] = {INGOT_CPU, INGOT_CUDA, INGOT_OPENCL};
constexpr i32 kGpuTypes[] = {INGOT_CUDA, INGOT_OPENCL};

/// "cpu", "cuda" or "opencl".
const char* name_of_type(i32 type);

/// Opens each driver when it is first asked about, and only if the library has code for it.
class Survey {
public:
    explicit Survey(const Needs& needs) : needs_(needs) {}

    bool has_code_for(i32 type) const;
    const Findings& findings(i32 type);
    /// `device.id` must be below the count of its type.
    ingot_device_info describe(ingot_device device);

    /// As `NAME_devices` does.
    size_t list(ingot_device_info* devices, size_t capacity);
    /// As "cpu, cuda:0 (NVIDIA T4, 15360 MiB)".
    void write_list(runtime::TextWriter& text);

    const cuda::Driver& cuda_driver() const { return cuda_; }
    const opencl::Driver& opencl_driver() const { return opencl_; }

private:
    Needs needs_;
    Findings processor_{.is_known = true, .count = 1};
    cuda::Driver cuda_;
    opencl::Driver opencl_;
};

}  // namespace ingot::gpu
