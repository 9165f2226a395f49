#pragma once

#include "runtime/gpu/cuda_device.h"
#include "runtime/gpu/opencl_device.h"
#include "runtime/gpu/pool.h"

namespace ingot::gpu {

/// A stretch of the schedule that is launched as one.
struct Replay {
    void* graph = nullptr;
    bool raises = false;
};

/// An output, or a part of one, on its way to the caller.
struct OutputPlace {
    Buffer made;  // by the schedule; empty if it made it on the host
    i64 bytes = 0;
    Buffer target;  // empty if the caller wants it on the host
    bool is_lending = false;
    Buffer lent;  // by the last run
};

/// All that an instance has on its device.
class Session {
public:
    Session(const Program& compiled, const ingot_allocator& allocator, Survey& survey, const ingot_device_info& chosen);

    bool open(const char* host_weights, const ingot_stream* stream, runtime::Status& status);
    /// Due after `open`, even if that failed.
    void close();

    /// A call comes between these. `end` is due if `begin` succeeded, and returns whether all went well.
    bool begin(const ingot_stream* stream, runtime::Status& status);
    bool end(bool succeeded);

    /// Makes later work wait for whatever may still be writing or reading the caller's tensors.
    bool follow_caller();
    bool has_stream() const { return stream_ != nullptr; }
    /// Fails if a kernel has raised a fault, and waits for the device if one may have.
    bool check_faults();

    const Program& program;
    const ingot_device_info info;
    const Backend backend;
    const i64 process_id = os::process_id();

private:
    union Devices {
        Devices() {}  // NOLINT(modernize-use-equals-default)
        cuda::CudaDevice cuda;
        opencl::OpenClDevice opencl;
    } devices_;
    runtime::Heap records_;

public:
    Device& device;
    Pool pool{device, records_};

    Buffer fault_record;
    bool may_have_faulted = false;

    ingot_stream default_stream{};
    bool has_default_stream = false;

    void** functions = nullptr;  // by kernel
    Replay* replays = nullptr;
    Buffer* places = nullptr;
    Buffer* values = nullptr;
    Buffer* inputs = nullptr;          // by port: where the caller has it, or empty if on the host
    OutputPlace* outputs = nullptr;    // by slot
    ingot_value* stand_ins = nullptr;  // for the inputs and then the outputs, as the host's code may see them

private:
    Device& make_device(Survey& survey);
    template <class T>
    bool make_array(T*& array, i64 count);
    bool make_arrays();
    bool load_kernels();
    bool reserve(Buffer& buffer, i64 bytes);
    bool reserve_all(List<Extent> extents);
    bool upload_weights(const char* host_weights);

    u64* reserved_ = nullptr;  // the allocations that last as long as the session
    i64 reserved_count_ = 0;
    runtime::Status* status_ = nullptr;
    const ingot_stream* stream_ = nullptr;  // the caller's, in this call
    bool is_open_ = false;
    bool has_followed_ = false;
};

}  // namespace ingot::gpu
