// All that a session asks of a driver. One class implements it for each.
#pragma once

#include "runtime/gpu/program.h"

namespace ingot::gpu {

/// Of one launch, with the fault record. OpenCL promises room for 1024 bytes, and CUDA for 4096.
constexpr i64 kMostArguments = 129;

struct Launch {
    void* function;
    i32 threads;
    Grid grid;
    List<Buffer> buffers;
    List<i64> sizes;
};

/// One device with one queue, whose work is done in order. A function that returns false has set the status.
class Device {
public:
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;

    /// Makes the context and the queue. `stream` is the caller's, or null.
    virtual bool open(const ingot_stream* stream) = 0;
    /// Due after `open`, even if that failed, and after all else has been given back.
    virtual void close() = 0;

    /// Everything below comes between these two, which leave the thread as the caller had it.
    virtual bool enter() = 0;
    virtual void leave() = 0;

    virtual bool load(const Program& program) = 0;
    virtual bool find_kernel(const Kernel& kernel, void*& function) = 0;
    virtual void drop_kernel(void* /*function*/) {}

    virtual i64 largest_allocation() const { return __INT64_MAX__; }
    /// Fails now, and not at the first use, if there is no memory.
    virtual bool allocate(i64 bytes, u64& allocation) = 0;
    /// No work that uses it may be left.
    virtual void free(u64 allocation) = 0;
    /// Whether memory that the caller has named is this device's, as far as the driver can tell.
    virtual bool holds(Buffer buffer, i64 bytes) = 0;

    // `bytes` is never 0. The host's memory is done with when these return.
    virtual bool upload(Buffer to, const void* from, i64 bytes) = 0;
    virtual bool download(void* to, Buffer from, i64 bytes) = 0;
    virtual bool copy(Buffer to, Buffer from, i64 bytes) = 0;
    virtual bool clear(Buffer to, i64 bytes) = 0;
    virtual bool launch(const Launch& launch) = 0;
    /// Waits until the queue is empty.
    virtual bool finish() = 0;

    /// Later work waits for what is in the caller's stream now. With no stream, for the driver's default one.
    virtual bool follow(const ingot_stream* stream) = 0;
    /// The caller's stream waits for what is in the queue now.
    virtual bool lead(const ingot_stream& stream) = 0;

    /// Between these two, launches are recorded and not done. They set no status: without a graph it is done directly.
    virtual bool begin_graph() { return false; }
    virtual void* end_graph() { return nullptr; }
    virtual bool launch_graph(void* /*graph*/) { return false; }
    virtual void drop_graph(void* /*graph*/) {}

    void report_to(runtime::Status& status) { status_ = &status; }

protected:
    explicit Device(const ingot_device_info& info) : info_(info) {}
    ~Device() = default;

    const ingot_device_info& info() const { return info_; }
    runtime::TextWriter fail(i32 code) const { return status_->fail(code) << info_.id << " "; }
    bool lacks_memory(i64 bytes) const {
        return fail(INGOT_OUT_OF_RESOURCES) << "is out of memory: " << bytes << " more bytes are needed";
    }

private:
    const ingot_device_info& info_;
    runtime::Status* status_ = nullptr;
};

}  // namespace ingot::gpu
