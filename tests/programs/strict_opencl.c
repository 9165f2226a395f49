/* A libOpenCL.so.1 that passes all on to the real one, with the limits and habits of other drivers than PoCL. It ends
 * the process where those would hang or spoil memory. LARGEST_BUFFER and DEVICE_BYTES in the environment give its
 * sizes. */
#define CL_TARGET_OPENCL_VERSION 120
#include "host_system.h"
/* after host_system.h */
#include <CL/cl.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum { kMostBuffers = 256, kLargestReal = 1 << 28 };

/* A buffer takes its memory only when it is first used. */
static struct {
    cl_mem handle;
    size_t bytes;
    int is_used;
} buffers[kMostBuffers];
static size_t used_bytes;

static size_t limit(const char* name) { return strtoull(getenv(name), NULL, 10); }

static int number_of(cl_mem handle) {
    int number = 0;
    while (number < kMostBuffers && buffers[number].handle != handle) {
        ++number;
    }
    return number;
}

static int finds_memory(cl_mem handle) {
    const int number = number_of(handle);
    if (number < kMostBuffers && !buffers[number].is_used) {
        if (used_bytes + buffers[number].bytes > limit("DEVICE_BYTES")) {
            return 0;
        }
        used_bytes += buffers[number].bytes;
        buffers[number].is_used = 1;
    }
    return 1;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info question, size_t capacity, void* answer, size_t* bytes) {
    const cl_int result = REAL(clGetDeviceInfo)(device, question, capacity, answer, bytes);
    if (question == CL_DEVICE_MAX_MEM_ALLOC_SIZE) {
        *(cl_ulong*)answer = limit("LARGEST_BUFFER");
    }
    return result;
}

/* A huge one is only pretended, and good for nothing but to be filled. */
cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* memory, cl_int* result) {
    if (bytes > limit("LARGEST_BUFFER")) {
        *result = CL_INVALID_BUFFER_SIZE;
        return NULL;
    }
    const int number = number_of(NULL);
    CHECK(number < kMostBuffers);
    buffers[number].bytes = bytes;
    buffers[number].is_used = 0;
    return buffers[number].handle =
               REAL(clCreateBuffer)(context, flags, bytes > kLargestReal ? 4 : bytes, memory, result);
}

cl_int clReleaseMemObject(cl_mem handle) {
    const int number = number_of(handle);
    used_bytes -= buffers[number].is_used ? buffers[number].bytes : 0;
    buffers[number].handle = NULL;
    return REAL(clReleaseMemObject)(handle);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem to, const void* pattern, size_t width, size_t offset,
                           size_t bytes, cl_uint count, const cl_event* waits, cl_event* event) {
    CHECK(event != NULL && bytes < 1ULL << 31 && offset + bytes <= buffers[number_of(to)].bytes);
    if (!finds_memory(to)) {
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    }
    const int is_real = buffers[number_of(to)].bytes <= kLargestReal;
    return REAL(clEnqueueFillBuffer)(queue, to, pattern, width, is_real ? offset : 0, is_real ? bytes : 4, count, waits,
                                     event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem to, cl_bool blocking, size_t offset, size_t bytes,
                            const void* from, cl_uint count, const cl_event* waits, cl_event* event) {
    return finds_memory(to) ? REAL(clEnqueueWriteBuffer)(queue, to, blocking, offset, bytes, from, count, waits, event)
                            : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
    cl_mem handle = *(const cl_mem*)value; /* or a number, which is none of the handles */
    return handle == NULL || finds_memory(handle) ? REAL(clSetKernelArg)(kernel, index, bytes, value)
                                                  : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}
