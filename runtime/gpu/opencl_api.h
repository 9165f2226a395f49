// The part of OpenCL 1.2 that is used, declared by hand. A test compares each function with cl.h, and each constant
// with the one that its comment names.
#pragma once

#include "contract/base.h"
#include "include/ingot/abi.h"

// NOLINTBEGIN(readability-identifier-naming)
struct _cl_platform_id;
struct _cl_device_id;
struct _cl_context;
struct _cl_command_queue;
struct _cl_mem;
struct _cl_program;
struct _cl_kernel;
struct _cl_event;
// NOLINTEND(readability-identifier-naming)

namespace ingot::gpu::opencl {

using Result = i32;
using PlatformId = _cl_platform_id*;
using DeviceId = _cl_device_id*;
using Context = _cl_context*;
using Queue = _cl_command_queue*;
using Memory = _cl_mem*;
using Module = _cl_program*;
using Function = _cl_kernel*;
using Event = _cl_event*;

constexpr Result kSuccess = 0;              // CL_SUCCESS
constexpr Result kAllocationFailure = -4;   // CL_MEM_OBJECT_ALLOCATION_FAILURE
constexpr Result kOutOfResources = -5;      // CL_OUT_OF_RESOURCES
constexpr Result kOutOfHostMemory = -6;     // CL_OUT_OF_HOST_MEMORY
constexpr Result kBuildFailure = -11;       // CL_BUILD_PROGRAM_FAILURE
constexpr Result kInvalidBufferSize = -61;  // CL_INVALID_BUFFER_SIZE

constexpr u32 kDeviceType = 0x1000;          // CL_DEVICE_TYPE
constexpr u32 kLargestBuffer = 0x1010;       // CL_DEVICE_MAX_MEM_ALLOC_SIZE
constexpr u32 kFloatSupport = 0x101B;        // CL_DEVICE_SINGLE_FP_CONFIG
constexpr u32 kMemoryBytes = 0x101F;         // CL_DEVICE_GLOBAL_MEM_SIZE
constexpr u32 kIsLittleEndian = 0x1026;      // CL_DEVICE_ENDIAN_LITTLE
constexpr u32 kIsAvailable = 0x1027;         // CL_DEVICE_AVAILABLE
constexpr u32 kHasCompiler = 0x1028;         // CL_DEVICE_COMPILER_AVAILABLE
constexpr u32 kDeviceName = 0x102B;          // CL_DEVICE_NAME
constexpr u32 kDeviceVersion = 0x102F;       // CL_DEVICE_VERSION
constexpr u32 kDevicePlatform = 0x1031;      // CL_DEVICE_PLATFORM
constexpr u32 kSharesHostMemory = 0x1035;    // CL_DEVICE_HOST_UNIFIED_MEMORY
constexpr i64 kContextPlatform = 0x1084;     // CL_CONTEXT_PLATFORM
constexpr u32 kQueueContext = 0x1090;        // CL_QUEUE_CONTEXT
constexpr u32 kQueueDevice = 0x1091;         // CL_QUEUE_DEVICE
constexpr u32 kBufferBytes = 0x1102;         // CL_MEM_SIZE
constexpr u32 kBufferContext = 0x1106;       // CL_MEM_CONTEXT
constexpr u32 kBuildLog = 0x1183;            // CL_PROGRAM_BUILD_LOG
constexpr u32 kLargestWorkGroup = 0x11B0;    // CL_KERNEL_WORK_GROUP_SIZE
constexpr u64 kGpu = 0x4;                    // CL_DEVICE_TYPE_GPU
constexpr u64 kAllTypes = 0xFFFFFFFF;        // CL_DEVICE_TYPE_ALL
constexpr u64 kExactDivisionAndRoot = 0x80;  // CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
constexpr u64 kReadWrite = 0x1;              // CL_MEM_READ_WRITE
constexpr u32 kBlocking = 1;                 // CL_BLOCKING

/// The last parameters of every command: the events that it waits for, and its own.
#define INGOT_EVENTS u32 wait_count, const Event *waits, Event *event
/// The last parameters of every question.
#define INGOT_ANSWER u32 question, size_t capacity, void *answer, size_t *bytes

#define INGOT_OPENCL_FUNCTIONS(F)                                                                                    \
    F(Result, clGetPlatformIDs, u32 capacity, PlatformId* platforms, u32* count)                                     \
    F(Result, clGetDeviceIDs, PlatformId platform, u64 types, u32 capacity, DeviceId* devices, u32* count)           \
    F(Result, clGetDeviceInfo, DeviceId device, INGOT_ANSWER)                                                        \
    F(Context, clCreateContext, const i64* properties, u32 count, const DeviceId* devices,                           \
      void (*notify)(const char*, const void*, size_t, void*), void* argument, Result* result)                       \
    F(Result, clRetainContext, Context context)                                                                      \
    F(Result, clReleaseContext, Context context)                                                                     \
    F(Queue, clCreateCommandQueue, Context context, DeviceId device, u64 properties, Result* result)                 \
    F(Result, clGetCommandQueueInfo, Queue queue, INGOT_ANSWER)                                                      \
    F(Result, clReleaseCommandQueue, Queue queue)                                                                    \
    F(Memory, clCreateBuffer, Context context, u64 flags, size_t bytes, void* host_memory, Result* result)           \
    F(Result, clGetMemObjectInfo, Memory memory, INGOT_ANSWER)                                                       \
    F(Result, clReleaseMemObject, Memory memory)                                                                     \
    F(Module, clCreateProgramWithSource, Context context, u32 count, const char** texts, const size_t* lengths,      \
      Result* result)                                                                                                \
    F(Result, clBuildProgram, Module module, u32 count, const DeviceId* devices, const char* options,                \
      void (*notify)(Module, void*), void* argument)                                                                 \
    F(Result, clGetProgramBuildInfo, Module module, DeviceId device, INGOT_ANSWER)                                   \
    F(Result, clReleaseProgram, Module module)                                                                       \
    F(Function, clCreateKernel, Module module, const char* name, Result* result)                                     \
    F(Result, clGetKernelWorkGroupInfo, Function function, DeviceId device, INGOT_ANSWER)                            \
    F(Result, clSetKernelArg, Function function, u32 index, size_t bytes, const void* value)                         \
    F(Result, clReleaseKernel, Function function)                                                                    \
    F(Result, clEnqueueWriteBuffer, Queue queue, Memory to, u32 blocking, size_t offset, size_t bytes,               \
      const void* from, INGOT_EVENTS)                                                                                \
    F(Result, clEnqueueReadBuffer, Queue queue, Memory from, u32 blocking, size_t offset, size_t bytes, void* to,    \
      INGOT_EVENTS)                                                                                                  \
    F(Result, clEnqueueCopyBuffer, Queue queue, Memory from, Memory to, size_t from_offset, size_t to_offset,        \
      size_t bytes, INGOT_EVENTS)                                                                                    \
    F(Result, clEnqueueFillBuffer, Queue queue, Memory to, const void* pattern, size_t pattern_bytes, size_t offset, \
      size_t bytes, INGOT_EVENTS)                                                                                    \
    F(Result, clEnqueueNDRangeKernel, Queue queue, Function function, u32 axes, const size_t* start,                 \
      const size_t* items, const size_t* group, INGOT_EVENTS)                                                        \
    F(Result, clEnqueueMarkerWithWaitList, Queue queue, INGOT_EVENTS)                                                \
    F(Result, clEnqueueBarrierWithWaitList, Queue queue, INGOT_EVENTS)                                               \
    F(Result, clReleaseEvent, Event event)                                                                           \
    F(Result, clFlush, Queue queue)                                                                                  \
    F(Result, clFinish, Queue queue)

struct Functions {
#define INGOT_DECLARE(result, name, ...) result (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
    INGOT_OPENCL_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE
};

}  // namespace ingot::gpu::opencl
