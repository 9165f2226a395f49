// A stand-in for NVIDIA's driver, for one thread at a time. It counts what it is asked, runs kernels by interpreting
// their PTX, and ends the process where the real one would fail now and then, or only on some machines.
//
// Work is put off for as long as the rules allow, so a missing wait gives a wrong answer. The host cannot read the
// addresses of a device.
#include <cuda.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <set>

#include "ptx.h"
#include "stand_in.h"

using stand_in::u64;
using stand_in::violation;
using Work = std::function<void()>;

// NOLINTBEGIN(readability-identifier-naming)
struct CUctx_st {
    int device = 0;
    int references = 0;
    int objects = 0;
};
struct Owned {
    CUcontext context = nullptr;
};
struct Queue {
    std::deque<Work> waiting;
    u64 done = 0;
};
struct CUstream_st : Owned {
    std::shared_ptr<Queue> queue = std::make_shared<Queue>();
    CUgraph capture = nullptr;
};
struct CUevent_st : Owned {
    Work await = [] {};
};
struct CUfunc_st : Owned {
    const stand_in::Kernel* kernel = nullptr;
};
struct CUmod_st : Owned {
    stand_in::Code code;
    std::map<std::string, CUfunc_st> functions;
};
struct CUgraphNode_st {
    Work work;
    std::vector<CUgraphNode> after;
};
struct CUgraph_st : Owned {
    std::deque<CUgraphNode_st> nodes;
};
struct CUgraphExec_st : Owned {
    std::vector<Work> work;
};
// NOLINTEND(readability-identifier-naming)

namespace {

struct DeviceKind {
    const char* name;
    int capability;
    size_t bytes;
};

constexpr DeviceKind kDevices[] = {
    {"Stand-in Large", 90, 8ULL << 30}, {"Stand-in Small", 80, 2ULL << 30}, {"Stand-in Old", 61, 1 << 30}};

struct Memory : Owned, stand_in::Allocation {};

struct Driver {
    std::map<std::string, long long> numbers = {{"devices", 3},
                                                {"ptx version", 90},
                                                {"other threads", 1},
                                                {"free bytes on 0", kDevices[0].bytes},
                                                {"free bytes on 1", kDevices[1].bytes}};
    std::string failing_function;
    long long calls_until_failure = 0;
    CUresult failure = CUDA_SUCCESS;

    bool is_started = false;
    CUctx_st primary[3] = {{0}, {1}, {2}};
    std::map<CUcontext, CUstream_st> default_streams;
    std::set<const void*> alive;
    std::map<u64, Memory> memory;
    u64 next_address = u64{1} << 56;
    std::map<const char*, size_t> pinned;
} driver;

thread_local CUcontext context_stack[16];
thread_local int context_depth = 0;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
const char* current_call = "";

void require(bool condition, const char* rule) {
    if (!condition) {
        violation(std::string(current_call) + ": " + rule);
    }
}

void count_call(const char* function) {
    ++driver.numbers[current_call = function];
    require(driver.is_started || std::strcmp(function, "cuInit") == 0 || std::strcmp(function, "cuGetErrorName") == 0,
            "cuInit must come first");
}

bool is_to_fail(const char* function) {
    count_call(function);
    if (!driver.failing_function.empty() && driver.failing_function != function) {
        return false;
    }
    const bool fails = --driver.calls_until_failure == 0;
    driver.numbers["failures"] += fails ? 1 : 0;
    return fails;
}

#define MAY_FAIL                \
    if (is_to_fail(__func__)) { \
        return driver.failure;  \
    }

CUcontext current() {
    require(context_depth > 0, "no context is current");
    require(context_stack[context_depth - 1]->references > 0, "the current context has been released");
    return context_stack[context_depth - 1];
}

void note_object(CUcontext context, int change) {
    context->objects += change;
    driver.numbers["objects"] += change;
}

template <class T>
T* make() {
    auto* object = new T;
    note_object(object->context = current(), 1);
    driver.alive.insert(object);
    return object;
}

template <class T>
T* own(T* object) {
    require(driver.alive.count(object) != 0, "a handle is not alive");
    require(object->context == current(), "a handle is not of the current context");
    return object;
}

template <class T>
CUresult destroy(const char* function, T* object) {
    count_call(function);
    note_object(own(object)->context, -1);
    driver.alive.erase(object);
    delete object;
    return CUDA_SUCCESS;
}

bool is_default(CUstream stream) { return stream == nullptr || stream == CU_STREAM_LEGACY; }
CUstream resolve(CUstream stream) { return is_default(stream) ? &driver.default_streams[current()] : own(stream); }

/// What does the work that is in the stream now.
Work waiter_for(CUstream stream) {
    stream = resolve(stream);
    require(stream->capture == nullptr, "the stream is being captured");
    return [queue = stream->queue, end = stream->queue->done + stream->queue->waiting.size()] {
        while (queue->done < end) {
            const Work work = std::move(queue->waiting.front());
            queue->waiting.pop_front();
            work();
            ++queue->done;
            --driver.numbers["work"];
        }
    };
}

CUresult enqueue(CUstream stream, Work work) {
    stream = resolve(stream);
    require(stream->capture == nullptr, "the stand-in records nothing in a stream that is being captured");
    // A real launch blocks while the queue is full, so the host cannot run far ahead.
    constexpr std::size_t kLongestQueue = 512;
    if (stream->queue->waiting.size() >= kLongestQueue) {
        waiter_for(stream)();
    }
    stream->queue->waiting.push_back(std::move(work));
    ++driver.numbers["work"];
    return CUDA_SUCCESS;
}

Memory* find_memory(u64 address) {
    const auto after = driver.memory.upper_bound(address);
    Memory* memory = after != driver.memory.begin() ? &std::prev(after)->second : nullptr;
    return memory != nullptr && address - memory->address < memory->bytes.size() ? memory : nullptr;
}

unsigned char* device_bytes(CUcontext context, u64 address, size_t bytes) {
    Memory* memory = find_memory(address);
    require(memory != nullptr && address - memory->address + bytes <= memory->bytes.size(),
            "device memory is out of bounds, or has been freed");
    require(memory->context == context, "the memory is of another context");
    return memory->bytes.data() + (address - memory->address);
}

template <class T>
T* pinned_bytes(T* address, size_t bytes) {
    const auto* start = static_cast<const char*>(address);
    const auto after = driver.pinned.upper_bound(start);
    require(after != driver.pinned.begin() && start + bytes <= std::prev(after)->first + std::prev(after)->second,
            "host memory is not pinned, so nothing says when it is used");
    return address;
}

const DeviceKind& kind_of(CUdevice device) {
    require(device >= 0 && device < driver.numbers["devices"], "there is no such device");
    return kDevices[device];
}

long long& free_bytes(CUcontext context) { return driver.numbers["free bytes on " + std::to_string(context->device)]; }

/// Copies the arguments, as the driver does.
Work kernel_work(const CUDA_KERNEL_NODE_PARAMS_v1& launch) {
    CUfunction function = launch.func;
    const stand_in::Kernel& kernel = *own(function)->kernel;
    require(launch.gridDimX - 1 < 0x7FFFFFFFU && launch.gridDimY - 1 < 65535 && launch.gridDimZ - 1 < 65535,
            "the grid is empty or too large");
    require(launch.blockDimX == kernel.most_threads && launch.blockDimY == 1 && launch.blockDimZ == 1,
            "the kernel is for another size of block");
    require(kernel.shared_bytes <= 48 << 10 && launch.sharedMemBytes == 0 && launch.extra == nullptr,
            "too much shared memory");
    std::vector<u64> values;
    for (const bool is_pointer : kernel.is_pointer) {
        values.push_back(*static_cast<const u64*>(launch.kernelParams[values.size()]));
        if (is_pointer) {
            device_bytes(current(), values.back(), 0);
        }
    }
    return [=, context = current()] {
        require(driver.alive.count(function) != 0, "a kernel was unloaded before it ran");
        ++driver.numbers["kernels on " + std::to_string(context->device)];
        stand_in::run_kernel(*function->kernel, {launch.gridDimX, launch.gridDimY, launch.gridDimZ}, launch.blockDimX,
                             values, find_memory);
    };
}

}  // namespace

void stand_in::violation(const std::string& what) {
    std::fprintf(stderr, "the stand-in for CUDA: %s\n", what.c_str());
    std::_Exit(70);
}

long long stand_in_count(const char* what) { return driver.numbers[what]; }
void stand_in_set(const char* what, long long value) { driver.numbers.at(what) = value; }

void stand_in_fail(const char* function, int nth, int error) {
    driver.failing_function = function;
    driver.calls_until_failure = nth;
    driver.failure = static_cast<CUresult>(error);
}

// Devices and contexts

CUresult cuInit(unsigned flags) {
    MAY_FAIL
    require(flags == 0, "the flags must be 0");
    driver.is_started = driver.numbers["devices"] > 0;
    return driver.is_started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
    *name = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : nullptr;
    *name = error == CUDA_ERROR_LAUNCH_FAILED ? "CUDA_ERROR_LAUNCH_FAILED" : *name;
    return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
    MAY_FAIL
    *count = static_cast<int>(driver.numbers["devices"]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    MAY_FAIL
    kind_of(*device = ordinal);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
    MAY_FAIL
    std::snprintf(name, capacity, "%s", kind_of(device).name);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
    MAY_FAIL
    *bytes = kind_of(device).bytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    MAY_FAIL
    switch (attribute) {
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = kind_of(device).capability / 10; break;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = kind_of(device).capability % 10; break;
        case CU_DEVICE_ATTRIBUTE_INTEGRATED: *value = 0; break;
        default: require(false, "the stand-in does not know this attribute");
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    MAY_FAIL
    kind_of(device);
    *context = &driver.primary[device];
    ++(*context)->references;
    ++driver.numbers["objects"];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    count_call(__func__);
    CUctx_st& context = driver.primary[device];
    require(context.references-- > 0, "the context was not retained");
    require(context.references > 0 || context.objects == 0, "objects are left, which leak where the context is shared");
    --driver.numbers["objects"];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    count_call(__func__);
    require(context != nullptr && context->references > 0 && context_depth < 16, "the context is not alive");
    context_stack[context_depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    count_call(__func__);
    *context = current();
    --context_depth;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    *context = context_depth > 0 ? context_stack[context_depth - 1] : nullptr;
    return CUDA_SUCCESS;
}

// Memory

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
    MAY_FAIL
    require(bytes > 0, "the size is 0");
    if (static_cast<long long>(bytes) > free_bytes(current())) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    free_bytes(current()) -= static_cast<long long>(bytes);
    driver.numbers["bytes allocated"] += static_cast<long long>(bytes);
    Memory& memory = driver.memory[*address = driver.next_address];
    note_object(memory.context = current(), 1);
    memory.address = *address;
    memory.bytes.assign(bytes, 0xFF);
    driver.next_address += (bytes + (1 << 20)) / 256 * 256;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    count_call(__func__);
    require(driver.memory.count(address) != 0 && driver.memory[address].context == current(), "no such allocation");
    const auto bytes = static_cast<long long>(driver.memory[address].bytes.size());
    free_bytes(current()) += bytes;
    driver.numbers["bytes allocated"] -= bytes;
    note_object(current(), -1);
    driver.memory.erase(address);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** memory, size_t bytes) {
    MAY_FAIL
    note_object(current(), 1);
    *memory = std::malloc(bytes);
    driver.pinned[static_cast<char*>(*memory)] = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
    count_call(__func__);
    require(driver.pinned.erase(static_cast<char*>(memory)) == 1, "no such allocation");
    note_object(current(), -1);
    std::free(memory);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
    MAY_FAIL
    require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "the stand-in does not know this attribute");
    const Memory* memory = find_memory(address);
    if (memory == nullptr) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *static_cast<int*>(value) = memory->context->device;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    MAY_FAIL
    driver.numbers["bytes uploaded"] += static_cast<long long>(bytes);
    return enqueue(stream, [=, context = current()] {
        std::memcpy(device_bytes(context, to, bytes), pinned_bytes(from, bytes), bytes);
    });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    MAY_FAIL
    driver.numbers["bytes downloaded"] += static_cast<long long>(bytes);
    return enqueue(stream, [=, context = current()] {
        std::memcpy(pinned_bytes(to, bytes), device_bytes(context, from, bytes), bytes);
    });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    MAY_FAIL
    require(to + bytes <= from || from + bytes <= to, "the ranges overlap");
    return enqueue(stream, [=, context = current()] {
        std::memcpy(device_bytes(context, to, bytes), device_bytes(context, from, bytes), bytes);
    });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    MAY_FAIL
    return enqueue(stream, [=, context = current()] { std::memset(device_bytes(context, to, bytes), value, bytes); });
}

// Kernels

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned option_count, CUjit_option* options,
                            void** values) {
    MAY_FAIL
    require(
        option_count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        "the stand-in does not know these options");
    std::memset(values[0], 0, reinterpret_cast<size_t>(values[1]));
    stand_in::Code code = stand_in::read_ptx(static_cast<const char*>(image));
    require(code.target > 0 && code.target <= kind_of(current()->device).capability, "the PTX is for a later device");
    if (code.version > driver.numbers["ptx version"]) {
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    }
    *module = make<CUmod_st>();
    (*module)->code = std::move(code);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    for (const auto& [name, function] : own(module)->functions) {
        driver.alive.erase(&function);
    }
    return destroy(__func__, module);
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    MAY_FAIL
    require(own(module)->code.kernels.count(name) != 0, "the module has no such kernel");
    *function = &module->functions[name];
    (*function)->context = module->context;
    (*function)->kernel = &module->code.kernels[name];
    driver.alive.insert(*function);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** extra) {
    MAY_FAIL
    return enqueue(stream, kernel_work({function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                                        parameters, extra}));
}

// Streams and events

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    MAY_FAIL
    require(flags == CU_STREAM_NON_BLOCKING, "the stream would hold up the host's default stream");
    *stream = make<CUstream_st>();
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    waiter_for(stream)();
    return destroy(__func__, stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
    const bool fails = is_to_fail(__func__);
    waiter_for(stream)();  // it is the work that fails, so none is left
    return fails ? driver.failure : CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
    MAY_FAIL
    require(is_default(stream) || driver.alive.count(stream) != 0, "the stream is not alive");
    *context = is_default(stream) ? current() : stream->context;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
    MAY_FAIL
    *event = make<CUevent_st>();
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) { return destroy(__func__, event); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
    MAY_FAIL
    own(event)->await = waiter_for(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    MAY_FAIL
    require(flags == 0, "the flags must be 0");
    return enqueue(stream, own(event)->await);
}

// Graphs

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    std::swap(*mode, capture_mode);
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    MAY_FAIL
    *status = resolve(stream)->capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
    MAY_FAIL
    require(driver.numbers["other threads"] == 0, "in any mode, another thread's wait for the device would now fail");
    require(own(stream)->capture == nullptr, "the stream is being captured already");
    stream->capture = make<CUgraph_st>();
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
    require(own(stream)->capture != nullptr, "the stream is not being captured");
    *graph = stream->capture;
    stream->capture = nullptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
    MAY_FAIL
    require(flags == 0, "the flags must be 0");
    *graph = make<CUgraph_st>();
    return CUDA_SUCCESS;
}

// The form from before CUDA 12, which drivers keep under the plain name.
#undef cuGraphAddKernelNode
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                         const CUDA_KERNEL_NODE_PARAMS_v1* launch) {
    MAY_FAIL
    const std::vector<CUgraphNode> earlier(after, after + count);
    for (CUgraphNode wanted : earlier) {
        require(std::any_of(graph->nodes.begin(), graph->nodes.end(), [&](auto& known) { return &known == wanted; }),
                "a node depends on one that is not in its graph");
    }
    *node = &own(graph)->nodes.emplace_back(CUgraphNode_st{kernel_work(*launch), earlier});
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
    MAY_FAIL
    *executable = make<CUgraphExec_st>();
    // Nodes come as late as their dependencies allow, so a missing one gives a wrong answer.
    std::set<const CUgraphNode_st*> done;
    const std::function<void(const CUgraphNode_st*)> add = [&](const CUgraphNode_st* node) {
        if (done.insert(node).second) {
            std::for_each(node->after.begin(), node->after.end(), add);
            (*executable)->work.push_back(node->work);
        }
    };
    std::for_each(own(graph)->nodes.rbegin(), graph->nodes.rend(), [&](const CUgraphNode_st& node) { add(&node); });
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    MAY_FAIL
    for (const Work& node : own(executable)->work) {
        enqueue(stream, node);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(__func__, graph); }
CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(__func__, executable); }
