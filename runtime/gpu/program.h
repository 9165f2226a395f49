// What generated code sees of the GPU runtime. A library with GPU code gives its Program a second one, whose schedule
// runs on the host like any other and also drives a gpu::Run.
//
// A kernel's parameters are, in this order: the fault record if it `raises`; its buffers; its sizes, each 64 bits.
// In PTX a buffer is one pointer. OpenCL has no pointers on the host, so there it is two parameters: a `global char*`,
// and a `long` offset in bytes that the kernel adds.
#pragma once

#include "include/ingot/devices.h"
#include "runtime/core/program.h"

namespace ingot::gpu {

using runtime::List;

enum Backend : u8 { kCuda, kOpenCl };

/// Every allocation on a device starts at a multiple of this, and is followed by as many readable bytes.
constexpr i64 kBufferAlignment = 128;

/// A place in the device's memory.
struct Buffer {
    u64 allocation = 0;  // a CUdeviceptr or a cl_mem
    i64 offset = 0;

    Buffer operator+(i64 bytes) const { return {.allocation = allocation, .offset = offset + bytes}; }
};

using Buffers = List<Buffer>;

struct Kernel {
    const char* entry;  // its name in the PTX and in the OpenCL text
    i32 threads;        // of a block, which has one axis
    bool raises = false;
};

/// Where a kernel reports bad data. It starts as zeros. The thread that swaps `message` from 0 fills in the rest.
struct FaultRecord {
    i32 message;  // 1 + an index into `Program::faults`
    i32 unused;
    i64 shown[2];
};

struct FaultText {
    const char* node;     // may be empty
    const char* message;  // each "{}" stands for one of `shown`
};

/// One of the weights, or a value in the arena. Those of the arena overlap where their lifetimes do not.
struct Extent {
    i64 place;  // its number in `Run::places`
    i64 offset;
    i64 bytes;
    i64 host_offset = 0;  // of a weight, in the library's
};

struct Program {
    /// The host's share. Its `layers` list the launches on both sides; those on the device need only their names.
    runtime::Program host;

    const char* ptx = nullptr;  // either text is null if the library was compiled without it
    const char* opencl = nullptr;
    i32 least_capability = 0;  // that the PTX needs: 75 for sm_75

    List<Kernel> kernels;
    List<FaultText> faults;
    List<Extent> weights;  // both by offset, as they would lie in one allocation each
    List<Extent> arena;
    i64 value_count = 0;
    i64 replay_count = 0;
};

/// Counted in blocks. The first axis may have 2^31 - 1 and the others 65,535. An empty grid launches nothing.
struct Grid {
    i64 x;
    i64 y = 1;
    i64 z = 1;
};

/// The body of NAME_devices.
size_t list_devices(const runtime::Program& program, ingot_device_info* devices, size_t capacity);

inline bool is_on_a_gpu(const ingot_tensor& tensor) {
    return tensor.device.type != 0 && tensor.device.type != INGOT_CPU;
}

/// For the host's checks, which never read the data.
inline ingot_tensor as_if_on_host(ingot_tensor tensor) {
    tensor.device = {};
    return tensor;
}

class Session;

/// The device's side of one call, which a schedule finds at `run.gpu`. All work goes to one queue and is done in order.
/// A function that returns false has set the status, and the schedule must return at once.
class Run {
public:
    Run(Session& session, runtime::Run& host, runtime::Status& status);

    const Buffer nothing;  // an address for an empty tensor
    const Buffer* const places;
    Buffer* const values;  // for the schedule's state, like the host's

    /// Copies an input from wherever the caller has it.
    bool load_input(i32 slot, Buffer to, i64 bytes);
    /// In the place of the host's `input`: an input that the caller has on the device is brought down.
    bool host_input(i32 slot, void*& memory);
    /// In the place of the host's `set_output`. It is copied after the schedule ends, so `from` must last until then.
    bool set_output(i32 slot, Buffer from, i64 element_bytes, List<i64> shape);

    /// For values of run-time size, as on the host. What is not released is taken back when the call ends.
    bool acquire(Buffer& buffer, i64 element_bytes, List<i64> shape);
    bool grow(Buffer& buffer, i64 used_bytes, i64 element_bytes, List<i64> shape);
    void release(Buffer buffer);

    /// `from` may be reused as soon as this returns.
    bool upload(Buffer to, const void* from, i64 bytes);
    /// Waits for the device, and fails if a kernel has raised a fault.
    bool download(void* to, Buffer from, i64 bytes);
    /// The two ranges must not overlap.
    bool copy(Buffer to, Buffer from, i64 bytes);
    bool clear(Buffer to, i64 bytes);

    /// `layer` indexes the host's layers and `kernel` the program's kernels. `operations` is for a profiler.
    bool launch(i32 layer, i32 kernel, const Grid& grid, i64 operations, List<Buffer> buffers, List<i64> sizes);

    /// Runs `steps`, which CUDA records once as graph `number` and then replays. They may only launch,
    /// within the arena and the weights, and must do exactly the same in every call.
    bool replay(i32 number, bool (*steps)(runtime::Run& run));

    // For the runtime and the vision library, not for a schedule.
    /// Checks a caller's tensor like the host's function, but allows it on this device. `place` is empty if it is not.
    bool check_tensor(const char* role, const ingot_port& port, const ingot_tensor& tensor, Buffer& place);
    /// Checks only that the tensor names this device. Later work waits for the caller's.
    bool check_device(const char* role, const ingot_port& port, const ingot_tensor& tensor);
    /// Replaces the stream of all later calls. Null for none.
    void set_stream(const ingot_stream* stream);

private:
    Buffer place_of_input(i32 slot) const;

    Session& session_;
    runtime::Run& host_;
    runtime::Status& status_;
};

}  // namespace ingot::gpu
