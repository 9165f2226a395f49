// An NVIDIA device, through its primary context: the one that CUDA's runtime, and so every framework, shares.
#pragma once

#include "runtime/gpu/device.h"
#include "runtime/gpu/survey.h"

namespace ingot::gpu::cuda {

class CudaDevice final : public Device {
public:
    CudaDevice(const Driver& driver, const ingot_device_info& info) : Device(info), api_(driver) {}

    bool open(const ingot_stream* stream) override {
        INGOT_TRY(check(api_.cuDeviceGet(&device_, info().device.id), "to open"))
        Context context = nullptr;
        INGOT_TRY(check(api_.cuDevicePrimaryCtxRetain(&context, device_), "to open"))
        context_ = context;
        INGOT_TRY(enter())
        const bool opened = make_queue() && (stream == nullptr || is_ours(static_cast<Stream>(stream->handle)));
        leave();
        return opened;
    }

    void close() override {
        if (context_ == nullptr) {
            return;
        }
        if (enter()) {
            drop(api_.cuModuleUnload, module_);
            drop(api_.cuMemFreeHost, staging_);
            drop(api_.cuEventDestroy_v2, event_);
            drop(api_.cuStreamDestroy_v2, stream_);
            leave();
        }
        api_.cuDevicePrimaryCtxRelease_v2(device_);
    }

    bool enter() override {
        INGOT_TRY(check(api_.cuCtxPushCurrent_v2(context_), "to become current"))
        // In the default mode, allocating here would spoil a graph that another thread of the host is recording.
        capture_mode_ = kRelaxedCapture;
        api_.cuThreadExchangeStreamCaptureMode(&capture_mode_);
        return true;
    }

    void leave() override {
        Context popped = nullptr;
        api_.cuThreadExchangeStreamCaptureMode(&capture_mode_);
        api_.cuCtxPopCurrent_v2(&popped);
    }

    bool load(const Program& program) override {
        char log[256] = {};
        u32 options[] = {kErrorLog, kErrorLogBytes};
        void* values[] = {log, reinterpret_cast<void*>(sizeof(log) - 1)};  // NOLINT(performance-no-int-to-ptr)
        Module module = nullptr;
        const Result result = api_.cuModuleLoadDataEx(&module, program.ptx, 2, options, values);
        if (result == kUnsupportedPtxVersion) {
            return fail(INGOT_UNSUPPORTED) << "has a driver that is too old for this library's code; install a newer";
        }
        if (result != kSuccess && result != kOutOfMemory) {
            return fail(INGOT_DEVICE_FAILED) << "cannot load the kernels: " << api_.name_of(result) << " " << log;
        }
        INGOT_TRY(check(result, "to load the kernels"))
        module_ = module;
        return true;
    }

    bool find_kernel(const Kernel& kernel, void*& function) override {
        Function found = nullptr;
        INGOT_TRY(check(api_.cuModuleGetFunction(&found, module_, kernel.entry), "to load a kernel"))
        function = found;
        return true;
    }

    bool allocate(i64 bytes, u64& allocation) override {
        u64 address = 0;
        const Result result = api_.cuMemAlloc_v2(&address, bytes);
        INGOT_TRY(result == kOutOfMemory ? lacks_memory(bytes) : check(result, "to allocate"))
        allocation = address;
        return true;
    }

    void free(u64 allocation) override { api_.cuMemFree_v2(allocation); }

    bool holds(Buffer buffer, i64 bytes) override {
        const auto is_here = [&](u64 address) {
            i32 ordinal = -1;
            return api_.cuPointerGetAttribute(&ordinal, kDeviceOfPointer, address) == kSuccess &&
                   ordinal == info().device.id;
        };
        return is_here(address_of(buffer)) && is_here(address_of(buffer + (bytes - 1)));
    }

    // Only pinned memory is copied without a wait, and only of that is it promised when the driver reads it.
    bool upload(Buffer to, const void* from, i64 bytes) override {
        for (i64 done = 0; done < bytes; done += kPieceBytes) {
            const i64 piece = bytes - done < kPieceBytes ? bytes - done : kPieceBytes;
            INGOT_TRY(staged_bytes_ + piece <= kStagingBytes || finish())
            char* stage = static_cast<char*>(staging_) + staged_bytes_;
            staged_bytes_ += (piece + kBufferAlignment - 1) & -kBufferAlignment;
            __builtin_memcpy(stage, static_cast<const char*>(from) + done, piece);
            INGOT_TRY(check(api_.cuMemcpyHtoDAsync_v2(address_of(to + done), stage, piece, stream_), "to copy"))
        }
        return true;
    }

    // The queue is in order, so this may overwrite what earlier uploads have staged.
    bool download(void* to, Buffer from, i64 bytes) override {
        for (i64 done = 0; done < bytes; done += kStagingBytes) {
            const i64 piece = bytes - done < kStagingBytes ? bytes - done : kStagingBytes;
            INGOT_TRY(check(api_.cuMemcpyDtoHAsync_v2(staging_, address_of(from + done), piece, stream_), "to copy"))
            INGOT_TRY(finish())
            __builtin_memcpy(static_cast<char*>(to) + done, staging_, piece);
        }
        return true;
    }

    bool copy(Buffer to, Buffer from, i64 bytes) override {
        return check(api_.cuMemcpyDtoDAsync_v2(address_of(to), address_of(from), bytes, stream_), "to copy");
    }

    bool clear(Buffer to, i64 bytes) override {
        return check(api_.cuMemsetD8Async(address_of(to), 0, bytes, stream_), "to clear memory");
    }

    bool launch(const Launch& launch) override {
        u64 values[kMostArguments];
        void* parameters[kMostArguments];
        i64 count = 0;
        const auto add = [&](u64 value) {
            values[count] = value;
            parameters[count] = values + count;
            ++count;
        };
        for (const Buffer& buffer : launch.buffers) {
            add(address_of(buffer));
        }
        for (const i64 size : launch.sizes) {
            add(size);
        }
        const Grid& grid = launch.grid;
        const KernelNode node{.function = static_cast<Function>(launch.function),
                              .grid = {static_cast<u32>(grid.x), static_cast<u32>(grid.y), static_cast<u32>(grid.z)},
                              .block = {static_cast<u32>(launch.threads), 1, 1},
                              .shared_bytes = 0,
                              .parameters = parameters,
                              .extra = nullptr};
        if (graph_ != nullptr) {
            const GraphNode before = last_node_;
            return check(api_.cuGraphAddKernelNode(&last_node_, graph_, before != nullptr ? &before : nullptr,
                                                   before != nullptr ? 1 : 0, &node),
                         "to make a graph");
        }
        return check(api_.cuLaunchKernel(node.function, node.grid[0], node.grid[1], node.grid[2], node.block[0], 1, 1,
                                         0, stream_, parameters, nullptr),
                     "to launch a kernel");
    }

    bool finish() override {
        INGOT_TRY(check(api_.cuStreamSynchronize(stream_), "at its work"))
        staged_bytes_ = 0;
        return true;
    }

    bool follow(const ingot_stream* stream) override {
        auto* theirs = static_cast<Stream>(stream != nullptr ? stream->handle : nullptr);
        u32 capture = kNotCapturing;
        INGOT_TRY(is_ours(theirs) && check(api_.cuStreamIsCapturing(theirs, &capture), "to examine the stream"))
        if (capture != kNotCapturing) {
            return fail(INGOT_INVALID_ARGUMENT) << "cannot run in a stream that is being captured";
        }
        return order(theirs, stream_);
    }

    bool lead(const ingot_stream& stream) override { return order(stream_, static_cast<Stream>(stream.handle)); }

    // Capturing a stream instead would fail the host's other threads, if one waited for the whole device meanwhile.
    bool begin_graph() override {
        Graph graph = nullptr;
        INGOT_TRY(api_.cuGraphCreate(&graph, 0) == kSuccess)
        graph_ = graph;
        last_node_ = nullptr;
        return true;
    }

    void* end_graph() override {
        Executable executable = nullptr;
        const Result result = api_.cuGraphInstantiateWithFlags(&executable, graph_, 0);
        api_.cuGraphDestroy(graph_);
        graph_ = nullptr;
        return result == kSuccess ? executable : nullptr;
    }

    bool launch_graph(void* graph) override {
        return check(api_.cuGraphLaunch(static_cast<Executable>(graph), stream_), "to launch a graph");
    }

    void drop_graph(void* graph) override { api_.cuGraphExecDestroy(static_cast<Executable>(graph)); }

private:
    static constexpr i64 kStagingBytes = 8 << 20;
    static constexpr i64 kPieceBytes = 256 << 10;  // the device fetches one while the next is staged

    static u64 address_of(Buffer buffer) { return buffer.allocation + buffer.offset; }

    template <class Handle>
    static void drop(Result (*destroy)(Handle), Handle handle) {
        if (handle != nullptr) {
            destroy(handle);
        }
    }

    bool check(Result result, const char* doing) const {
        return result == kSuccess || fail(result == kOutOfMemory ? INGOT_OUT_OF_RESOURCES : INGOT_DEVICE_FAILED)
                                         << (result == kOutOfMemory ? "is out of memory, and failed " : "failed ")
                                         << doing << ": " << api_.name_of(result);
    }

    bool make_queue() {
        return check(api_.cuStreamCreate(&stream_, kNonBlocking), "to make a stream") &&
               check(api_.cuEventCreate(&event_, kWithoutTiming), "to make an event") &&
               check(api_.cuMemAllocHost_v2(&staging_, kStagingBytes), "to pin host memory");
    }

    bool is_ours(Stream stream) const {
        Context owner = nullptr;
        return (api_.cuStreamGetCtx(stream, &owner) == kSuccess && owner == context_) ||
               fail(INGOT_INVALID_ARGUMENT) << "was given a stream that is not of its primary context";
    }

    // A wait is for the event as it is at that moment, so one event serves every time.
    bool order(Stream first, Stream second) {
        return check(api_.cuEventRecord(event_, first), "to order the streams") &&
               check(api_.cuStreamWaitEvent(second, event_, 0), "to order the streams");
    }

    Driver api_;
    i32 device_ = 0;
    Context context_ = nullptr;
    Module module_ = nullptr;
    Stream stream_ = nullptr;
    Event event_ = nullptr;
    Graph graph_ = nullptr;  // that launches go to, between `begin_graph` and `end_graph`
    GraphNode last_node_ = nullptr;
    void* staging_ = nullptr;
    i64 staged_bytes_ = 0;  // which the device may not have fetched yet
    u32 capture_mode_ = 0;  // the caller's, between `enter` and `leave`
};

}  // namespace ingot::gpu::cuda
