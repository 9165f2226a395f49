// The part of CUDA's driver API that is used, declared by hand. A test compares each function with cuda.h, and each
// constant with the one that its comment names.
#pragma once

#include "contract/base.h"
#include "include/ingot/abi.h"

// NOLINTBEGIN(readability-identifier-naming)
struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;
struct CUevent_st;
struct CUgraph_st;
struct CUgraphNode_st;
struct CUgraphExec_st;
// NOLINTEND(readability-identifier-naming)

namespace ingot::gpu::cuda {

using Result = u32;
using Context = CUctx_st*;
using Module = CUmod_st*;
using Function = CUfunc_st*;
using Stream = CUstream_st*;
using Event = CUevent_st*;
using Graph = CUgraph_st*;
using GraphNode = CUgraphNode_st*;
using Executable = CUgraphExec_st*;

/// The first form of CUDA_KERNEL_NODE_PARAMS, which every driver takes under the function's plain name.
struct KernelNode {
    Function function;
    u32 grid[3];
    u32 block[3];
    u32 shared_bytes;
    void** parameters;
    void** extra;
};

constexpr Result kSuccess = 0;                  // CUDA_SUCCESS
constexpr Result kOutOfMemory = 2;              // CUDA_ERROR_OUT_OF_MEMORY
constexpr Result kNoDevice = 100;               // CUDA_ERROR_NO_DEVICE
constexpr Result kUnsupportedPtxVersion = 222;  // CUDA_ERROR_UNSUPPORTED_PTX_VERSION

constexpr u32 kIntegrated = 18;       // CU_DEVICE_ATTRIBUTE_INTEGRATED
constexpr u32 kCapabilityMajor = 75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
constexpr u32 kCapabilityMinor = 76;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
constexpr u32 kDeviceOfPointer = 9;   // CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
constexpr u32 kErrorLog = 5;          // CU_JIT_ERROR_LOG_BUFFER
constexpr u32 kErrorLogBytes = 6;     // CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
constexpr u32 kNonBlocking = 1;       // CU_STREAM_NON_BLOCKING
constexpr u32 kWithoutTiming = 2;     // CU_EVENT_DISABLE_TIMING
constexpr u32 kRelaxedCapture = 2;    // CU_STREAM_CAPTURE_MODE_RELAXED
constexpr u32 kNotCapturing = 0;      // CU_STREAM_CAPTURE_STATUS_NONE

// The newest is cuGraphInstantiateWithFlags, of CUDA 11.4.
#define INGOT_CUDA_FUNCTIONS(F)                                                                                     \
    F(cuInit, u32 flags)                                                                                            \
    F(cuGetErrorName, Result error, const char** name)                                                              \
    F(cuDeviceGetCount, i32* count)                                                                                 \
    F(cuDeviceGet, i32* device, i32 ordinal)                                                                        \
    F(cuDeviceGetName, char* name, i32 capacity, i32 device)                                                        \
    F(cuDeviceTotalMem_v2, size_t* bytes, i32 device)                                                               \
    F(cuDeviceGetAttribute, i32* value, u32 attribute, i32 device)                                                  \
    F(cuDevicePrimaryCtxRetain, Context* context, i32 device)                                                       \
    F(cuDevicePrimaryCtxRelease_v2, i32 device)                                                                     \
    F(cuCtxPushCurrent_v2, Context context)                                                                         \
    F(cuCtxPopCurrent_v2, Context* context)                                                                         \
    F(cuModuleLoadDataEx, Module* module, const void* image, u32 option_count, u32* options, void** values)         \
    F(cuModuleUnload, Module module)                                                                                \
    F(cuModuleGetFunction, Function* function, Module module, const char* name)                                     \
    F(cuMemAlloc_v2, u64* address, size_t bytes)                                                                    \
    F(cuMemFree_v2, u64 address)                                                                                    \
    F(cuMemAllocHost_v2, void** memory, size_t bytes)                                                               \
    F(cuMemFreeHost, void* memory)                                                                                  \
    F(cuPointerGetAttribute, void* value, u32 attribute, u64 address)                                               \
    F(cuMemcpyHtoDAsync_v2, u64 to, const void* from, size_t bytes, Stream stream)                                  \
    F(cuMemcpyDtoHAsync_v2, void* to, u64 from, size_t bytes, Stream stream)                                        \
    F(cuMemcpyDtoDAsync_v2, u64 to, u64 from, size_t bytes, Stream stream)                                          \
    F(cuMemsetD8Async, u64 to, u8 value, size_t bytes, Stream stream)                                               \
    F(cuLaunchKernel, Function function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x, u32 block_y, u32 block_z, \
      u32 shared_bytes, Stream stream, void** parameters, void** extra)                                             \
    F(cuStreamCreate, Stream* stream, u32 flags)                                                                    \
    F(cuStreamDestroy_v2, Stream stream)                                                                            \
    F(cuStreamSynchronize, Stream stream)                                                                           \
    F(cuStreamGetCtx, Stream stream, Context* context)                                                              \
    F(cuStreamWaitEvent, Stream stream, Event event, u32 flags)                                                     \
    F(cuEventCreate, Event* event, u32 flags)                                                                       \
    F(cuEventDestroy_v2, Event event)                                                                               \
    F(cuEventRecord, Event event, Stream stream)                                                                    \
    F(cuThreadExchangeStreamCaptureMode, u32* mode)                                                                 \
    F(cuStreamIsCapturing, Stream stream, u32* status)                                                              \
    F(cuGraphCreate, Graph* graph, u32 flags)                                                                       \
    F(cuGraphAddKernelNode, GraphNode* node, Graph graph, const GraphNode* after, size_t count,                     \
      const KernelNode* kernel)                                                                                     \
    F(cuGraphInstantiateWithFlags, Executable* executable, Graph graph, u64 flags)                                  \
    F(cuGraphLaunch, Executable executable, Stream stream)                                                          \
    F(cuGraphDestroy, Graph graph)                                                                                  \
    F(cuGraphExecDestroy, Executable executable)

struct Functions {
#define INGOT_DECLARE(name, ...) Result (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
    INGOT_CUDA_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE
};

}  // namespace ingot::gpu::cuda
