/* opencl_host MODELS VISION: a host with two OpenCL devices, and a context and a queue of its own. */
#define CL_TARGET_OPENCL_VERSION 120
#include "gpu_host.h"
/* after gpu_host.h */
#include <CL/cl.h>
#include <sys/wait.h>

static cl_context context;
static ingot_stream stream;

static const char* second_device(void) { return "opencl:1"; }
static ingot_device second_place(void) { return (ingot_device){INGOT_OPENCL, 1}; }
static ingot_stream* own_stream(void) { return &stream; }
static void* device_memory(size_t bytes) { return clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL); }
static void free_device_memory(void* memory) { CHECK(clReleaseMemObject(memory) == CL_SUCCESS); }

static void write_later(void* memory, size_t offset, const void* from, size_t bytes) {
    CHECK(clEnqueueWriteBuffer(stream.handle, memory, CL_FALSE, offset, bytes, from, 0, NULL, NULL) == CL_SUCCESS);
}

static void read_now(void* to, void* memory, size_t offset, size_t bytes) {
    CHECK(clEnqueueReadBuffer(stream.handle, memory, CL_TRUE, offset, bytes, to, 0, NULL, NULL) == CL_SUCCESS);
}

static void two_instances_use_two_devices(void) {
    ingot_instance* first = create(fixed, "opencl", NULL);
    ingot_instance* second = create(fixed, "opencl:1", NULL);
    CHECK(strcmp(fixed->query(first, "device"), "opencl:0") == 0);
    CHECK(strcmp(fixed->query(second, "device"), "opencl:1") == 0);
    CHECK(answers(first, 1) && answers(second, 2) && answers(first, 3));

    /* Their contexts are their own. */
    Case one;
    prepare(&one, 0);
    void* memory = device_memory(sizeof(one.x));
    one.inputs[0] = on_device(floats(memory, one.shape), 0);
    CHECK(failed_with(run_case(second, &one), INGOT_INVALID_INPUT, "in the instance's context"));
    free_device_memory(memory);

    const pid_t child = fork();
    if (child == 0) {
        CHECK(failed_with(run_case(first, &one), INGOT_DEVICE_FAILED, "child of a fork"));
        fixed->destroy(first);
        _Exit(0);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0 && answers(first, 4));
    fixed->destroy(first);
    fixed->destroy(second);
}

int main(int count, char** arguments) {
    CHECK(count == 3);
    open_library(arguments[1]);
    cl_platform_id platform;
    cl_device_id devices[2];
    CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL) == CL_SUCCESS);
    context = clCreateContext(NULL, 1, &devices[1], NULL, NULL, NULL);
    stream.handle = clCreateCommandQueue(context, devices[1], 0, NULL);

    two_instances_use_two_devices();
    CHECK(is_refused("opencl:2", INGOT_UNSUPPORTED, "there is no device 'opencl:2'. The devices are: cpu, "));
    CHECK(strstr(error.message, "opencl:1 (the same)") != NULL);
    /* Only an instance that is really on the second device takes that device's queue. */
    ingot_instance* instance = NULL;
    CHECK(failed_with(try_create(fixed, "opencl:0", &stream, &instance), INGOT_INVALID_ARGUMENT, "not of this device"));
    check_either_driver(arguments[2]);
    return 0;
}
