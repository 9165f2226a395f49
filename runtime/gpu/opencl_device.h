// An OpenCL device, in a context of its own or in that of the caller's queue.
#pragma once

#include "runtime/gpu/device.h"
#include "runtime/gpu/survey.h"

namespace ingot::gpu::opencl {

class OpenClDevice final : public Device {
public:
    OpenClDevice(const Driver& driver, const ingot_device_info& info)
        : Device(info), api_(driver), device_(driver.devices[info.device.id]) {}

    bool open(const ingot_stream* stream) override {
        INGOT_TRY(stream != nullptr ? share_context(static_cast<Queue>(stream->handle)) : make_context())
        Result result = kSuccess;
        queue_ = api_.clCreateCommandQueue(context_, device_, 0, &result);
        return check(result, "to make a queue");
    }

    void close() override {
        if (module_ != nullptr) {
            api_.clReleaseProgram(module_);
        }
        if (queue_ != nullptr) {
            api_.clReleaseCommandQueue(queue_);
        }
        if (context_ != nullptr) {
            api_.clReleaseContext(context_);
        }
    }

    bool enter() override { return true; }
    void leave() override {}

    bool load(const Program& program) override {
        const char* text = program.opencl;
        Result result = kSuccess;
        module_ = api_.clCreateProgramWithSource(context_, 1, &text, nullptr, &result);
        INGOT_TRY(check(result, "to read the kernels"))
        const bool can_be_exact = (api_.ask<u64>(info().device.id, kFloatSupport) & kExactDivisionAndRoot) != 0;
        const char* options =
            can_be_exact ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt" : "-cl-std=CL1.2 -w";
        result = api_.clBuildProgram(module_, 1, &device_, options, nullptr, nullptr);
        return result == kBuildFailure ? report_build_log() : check(result, "to compile the kernels");
    }

    bool find_kernel(const Kernel& kernel, void*& function) override {
        Result result = kSuccess;
        Function found = api_.clCreateKernel(module_, kernel.entry, &result);
        function = found;
        INGOT_TRY(check(result, "to load a kernel"))
        size_t most = 0;
        INGOT_TRY(check(api_.clGetKernelWorkGroupInfo(found, device_, kLargestWorkGroup, sizeof(most), &most, nullptr),
                        "to load a kernel"))
        return most >= static_cast<size_t>(kernel.threads) ||
               fail(INGOT_UNSUPPORTED) << "allows work groups of " << static_cast<i64>(most) << ", but " << kernel.entry
                                       << " needs " << i64{kernel.threads};
    }

    void drop_kernel(void* function) override { api_.clReleaseKernel(static_cast<Function>(function)); }

    i64 largest_allocation() const override { return api_.ask<i64>(info().device.id, kLargestBuffer); }

    // A driver may put off allocating until the first use, so this uses the buffer.
    bool allocate(i64 bytes, u64& allocation) override {
        Result result = kSuccess;
        const Buffer made{
            .allocation = reinterpret_cast<u64>(api_.clCreateBuffer(context_, kReadWrite, bytes, nullptr, &result))};
        if (result == kInvalidBufferSize) {
            return fail(INGOT_OUT_OF_RESOURCES)
                   << "allows " << largest_allocation() << " bytes in one buffer, but a tensor needs " << bytes
                   << "; use smaller inputs, or the CPU";
        }
        result = result == kSuccess ? fill(made, 4) : result;
        if (result == kSuccess) {
            allocation = made.allocation;
            return true;
        }
        if (made.allocation != 0) {
            free(made.allocation);
        }
        return is_lack_of_memory(result) || result == kOutOfResources ? lacks_memory(bytes)
                                                                      : check(result, "to allocate");
    }

    void free(u64 allocation) override { api_.clReleaseMemObject(memory_of({.allocation = allocation})); }

    bool holds(Buffer buffer, i64 bytes) override {
        void* owner = nullptr;
        size_t size = 0;
        api_.clGetMemObjectInfo(memory_of(buffer), kBufferContext, sizeof(owner), &owner, nullptr);
        api_.clGetMemObjectInfo(memory_of(buffer), kBufferBytes, sizeof(size), &size, nullptr);
        return owner == context_ && buffer.offset >= 0 && bytes <= static_cast<i64>(size) - buffer.offset;
    }

    bool upload(Buffer to, const void* from, i64 bytes) override {
        return check(
            api_.clEnqueueWriteBuffer(queue_, memory_of(to), kBlocking, to.offset, bytes, from, 0, nullptr, nullptr),
            "to copy");
    }

    bool download(void* to, Buffer from, i64 bytes) override {
        queued_ = 0;
        return check(
            api_.clEnqueueReadBuffer(queue_, memory_of(from), kBlocking, from.offset, bytes, to, 0, nullptr, nullptr),
            "at its work");
    }

    bool copy(Buffer to, Buffer from, i64 bytes) override {
        return check(api_.clEnqueueCopyBuffer(queue_, memory_of(from), memory_of(to), from.offset, to.offset, bytes, 0,
                                              nullptr, nullptr),
                     "to copy");
    }

    bool clear(Buffer to, i64 bytes) override {
        for (i64 done = 0; done < bytes; done += kLongestFill) {
            INGOT_TRY(
                check(fill(to + done, bytes - done < kLongestFill ? bytes - done : kLongestFill), "to clear memory"))
        }
        return true;
    }

    bool launch(const Launch& launch) override {
        // A queue may have no bound, and a cancelled run waits for all that is in it.
        INGOT_TRY(++queued_ <= kLongestQueue || finish())
        auto* function = static_cast<Function>(launch.function);
        u32 index = 0;
        const auto pass = [&](const auto& value) {
            static_assert(sizeof(value) == 8);
            return check(api_.clSetKernelArg(function, index++, sizeof(value), &value), "to pass an argument");
        };
        for (const Buffer& buffer : launch.buffers) {
            INGOT_TRY(pass(buffer.allocation) && pass(buffer.offset))
        }
        for (const i64 size : launch.sizes) {
            INGOT_TRY(pass(size))
        }
        const size_t group[] = {static_cast<size_t>(launch.threads), 1, 1};
        const size_t items[] = {launch.grid.x * group[0], launch.grid.y * group[1], launch.grid.z * group[2]};
        return check(api_.clEnqueueNDRangeKernel(queue_, function, 3, nullptr, items, group, 0, nullptr, nullptr),
                     "to launch a kernel");
    }

    bool finish() override {
        queued_ = 0;
        return check(api_.clFinish(queue_), "at its work");
    }

    bool follow(const ingot_stream* stream) override {
        if (stream == nullptr) {
            return true;
        }
        auto* theirs = static_cast<Queue>(stream->handle);
        if (ask(theirs, kQueueContext) != context_) {
            return fail(INGOT_INVALID_ARGUMENT)
                   << "was given a queue of another context; give create the setting 'stream' to share one";
        }
        return order(theirs, queue_);
    }

    bool lead(const ingot_stream& stream) override { return order(queue_, static_cast<Queue>(stream.handle)); }

private:
    static constexpr i64 kLongestQueue = 4096;
    static constexpr i64 kLongestFill = 1 << 30;  // NVIDIA's driver hangs from 2 GiB on

    static Memory memory_of(Buffer buffer) { return __builtin_bit_cast(Memory, buffer.allocation); }
    static bool is_lack_of_memory(Result result) { return result == kAllocationFailure || result == kOutOfHostMemory; }

    bool check(Result result, const char* doing) const {
        return result == kSuccess || fail(is_lack_of_memory(result) ? INGOT_OUT_OF_RESOURCES : INGOT_DEVICE_FAILED)
                                         << (is_lack_of_memory(result) ? "is out of memory, and failed " : "failed ")
                                         << doing << ": OpenCL error " << i64{result};
    }

    // Apple's driver is not dependable unless it is asked for the event.
    Result fill(Buffer to, i64 bytes) {
        static constexpr u32 kZero = 0;
        const size_t width = (to.offset | bytes) % 4 == 0 ? 4 : 1;
        Event event = nullptr;
        const Result result =
            api_.clEnqueueFillBuffer(queue_, memory_of(to), &kZero, width, to.offset, bytes, 0, nullptr, &event);
        if (result == kSuccess) {
            api_.clReleaseEvent(event);
        }
        return result;
    }

    void* ask(Queue queue, u32 question) const {
        void* answer = nullptr;
        if (queue != nullptr) {
            api_.clGetCommandQueueInfo(queue, question, sizeof(answer), &answer, nullptr);
        }
        return answer;
    }

    bool make_context() {
        const i64 properties[] = {kContextPlatform, api_.ask<i64>(info().device.id, kDevicePlatform), 0};
        Result result = kSuccess;
        context_ = api_.clCreateContext(properties, 1, &device_, nullptr, nullptr, &result);
        return check(result, "to open");
    }

    bool share_context(Queue theirs) {
        if (ask(theirs, kQueueDevice) != device_) {
            return fail(INGOT_INVALID_ARGUMENT) << "was given a queue that is not of this device";
        }
        auto* context = static_cast<Context>(ask(theirs, kQueueContext));
        INGOT_TRY(check(api_.clRetainContext(context), "to open"))
        context_ = context;
        return true;
    }

    bool report_build_log() const {
        size_t bytes = 0;
        api_.clGetProgramBuildInfo(module_, device_, kBuildLog, 0, nullptr, &bytes);
        auto* log = static_cast<char*>(os::map_pages(bytes + 1));
        runtime::TextWriter message = fail(INGOT_DEVICE_FAILED) << "cannot compile the kernels: ";
        if (log != nullptr) {
            api_.clGetProgramBuildInfo(module_, device_, kBuildLog, bytes, log, nullptr);
            message << log;
            os::unmap_pages(log, bytes + 1);
        }
        return false;
    }

    // A queue may wait for another's event only once that one has been flushed.
    bool order(Queue first, Queue second) {
        Event event = nullptr;
        INGOT_TRY(check(api_.clEnqueueMarkerWithWaitList(first, 0, nullptr, &event), "to order the queues"))
        const bool ordered =
            check(api_.clFlush(first), "to order the queues") &&
            check(api_.clEnqueueBarrierWithWaitList(second, 1, &event, nullptr), "to order the queues");
        api_.clReleaseEvent(event);
        return ordered;
    }

    Driver api_;
    DeviceId device_;
    Context context_ = nullptr;
    Queue queue_ = nullptr;
    Module module_ = nullptr;
    i64 queued_ = 0;  // launches since the last wait
};

}  // namespace ingot::gpu::opencl
