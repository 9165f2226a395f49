/* cuda_host MODELS VISION: a host that uses CUDA itself, linked to the stand-in for the driver. */
#include "gpu_host.h"
/* after gpu_host.h */
#include <cuda.h>

#include "cuda_stand_in/stand_in.h"

static CUcontext contexts[2];
static ingot_stream stream;
static char* pinned;

/* The host's own calls are on the second device. Around the library's, the first is current. */
#define ON_SECOND(call) \
    CHECK(cuCtxPushCurrent(contexts[1]) == 0 && (call) == CUDA_SUCCESS && cuCtxPopCurrent(&contexts[1]) == 0)

static const char* second_device(void) { return "cuda:1"; }
static ingot_device second_place(void) { return (ingot_device){INGOT_CUDA, 1}; }
static ingot_stream* own_stream(void) { return &stream; }

static void* device_memory(size_t bytes) {
    void* memory = NULL;
    ON_SECOND(cuMemAlloc((CUdeviceptr*)&memory, bytes));
    return memory;
}

static void free_device_memory(void* memory) { ON_SECOND(cuMemFree((CUdeviceptr)memory)); }

static void write_later(void* memory, size_t offset, const void* from, size_t bytes) {
    memcpy(pinned + offset, from, bytes);
    ON_SECOND(cuMemcpyHtoDAsync((CUdeviceptr)memory + offset, pinned + offset, bytes, stream.handle));
}

static void read_now(void* to, void* memory, size_t offset, size_t bytes) {
    ON_SECOND(cuMemcpyDtoHAsync(pinned, (CUdeviceptr)memory + offset, bytes, stream.handle));
    ON_SECOND(cuStreamSynchronize(stream.handle));
    memcpy(to, pinned, bytes);
}

static int is_undisturbed(CUcontext wanted) {
    CUcontext context = NULL;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return cuCtxGetCurrent(&context) == 0 && context == wanted && cuThreadExchangeStreamCaptureMode(&mode) == 0 &&
           mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static int auto_takes(const char* device, const char* passed_over) {
    ingot_instance* instance = create(fixed, "auto", NULL);
    const int as_wanted = strcmp(fixed->query(instance, "device"), device) == 0 &&
                          strstr(fixed->query(instance, "passed_over"), passed_over) != NULL && answers(instance, 1);
    fixed->destroy(instance);
    return as_wanted;
}

static void the_cpu_needs_no_driver(void) {
    ingot_instance* instance = create(fixed, NULL, NULL);
    CHECK(answers(instance, 0) && stand_in_count("cuInit") == 0);
    fixed->destroy(instance);
    stand_in_set("devices", 0);
    CHECK(is_refused("cuda", INGOT_UNSUPPORTED, "NVIDIA's driver finds no device. The devices are: cpu"));
    CHECK(auto_takes("cpu", "finds no device"));
    stand_in_set("devices", 3);
}

static void devices_are_listed_and_refused_with_reasons(void) {
    ingot_device_info devices[5] = {[4] = {.id = "untouched"}};
    CHECK(list_devices(NULL, 0) >= 4 && list_devices(devices, 4) >= 4 && strcmp(devices[4].id, "untouched") == 0);
    CHECK(strcmp(devices[0].id, "cpu") == 0 && strcmp(devices[2].id, "cuda:1") == 0 && devices[2].device.id == 1);
    CHECK(strcmp(devices[2].name, "Stand-in Small") == 0 && devices[2].memory_bytes == 2ULL << 30);
    CHECK(devices[2].problem[0] == '\0' && strstr(devices[3].problem, "6.1 where 7.5 is needed") != NULL);
    CHECK(stand_in_count("cuDevicePrimaryCtxRetain") == 0);

    const char* list = "The devices are: cpu, cuda:0 (Stand-in Large, 8192 MiB), cuda:1 (Stand-in Small, 2048 MiB)";
    const char* names[] = {"cuda:3", "cuda:", "cuda:-1", "cuda:1x", "cuda:4294967297", "CUDA", "", "cuda:2"};
    for (size_t index = 0; index < sizeof(names) / sizeof(*names); ++index) {
        CHECK(is_refused(names[index], INGOT_UNSUPPORTED, list));
    }
    CHECK(strstr(error.message, "cuda:2 cannot be used: it is too old") != NULL);
    stand_in_set("ptx version", 65);
    CHECK(is_refused("cuda:0", INGOT_UNSUPPORTED, "cuda:0 has a driver that is too old"));
    stand_in_set("ptx version", 90);
}

static void only_auto_falls_back(void) {
    CHECK(auto_takes("cuda:0", ""));
    stand_in_set("free bytes on 0", 5000);
    CHECK(is_refused("cuda:0", INGOT_OUT_OF_RESOURCES, "cuda:0 is out of memory") && strstr(error.message, "cuda:1"));
    CHECK(auto_takes("cuda:1", "cuda:0 is out of memory"));
    stand_in_set("free bytes on 1", 0);
    CHECK(auto_takes("cpu", "cuda:2 cannot be used"));
    stand_in_set("free bytes on 0", 1 << 30);
    stand_in_set("free bytes on 1", 1 << 30);
}

static void count_layer(void* count, const ingot_profile_event* event) {
    *(int*)count += event->end_ns >= event->start_ns;
}

static void a_fixed_model_is_one_graph_on_each_of_two_devices(void) {
    ingot_instance* first = create(fixed, "cuda:0", NULL);
    ingot_instance* second = create(fixed, "cuda:1", NULL);
    CHECK(answers(first, 0) && answers(second, 0));
    const char* names[] = {"kernels on 0",  "kernels on 1",  "cuLaunchKernel",
                           "cuGraphLaunch", "cuMemAlloc_v2", "bytes uploaded"};
    long long before[6];
    for (int index = 0; index < 6; ++index) {
        before[index] = stand_in_count(names[index]);
    }
    CHECK(answers(second, 1) && answers(second, 2));
    const long long kernels = (stand_in_count("kernels on 1") - before[1]) / 2;
    const long long wanted[] = {0, 2 * kernels, 0, 2, 0, 2 * (sizeof(float[kCount]) + sizeof(int64_t[kRows]))};
    for (int index = 0; index < 6; ++index) {
        CHECK(kernels > 0 && stand_in_count(names[index]) - before[index] == wanted[index]);
    }

    Case one;
    prepare(&one, 3);
    int layers = 0;
    const ingot_profiler profiler = {count_layer, &layers};
    const ingot_setting setting = {"profiler", &profiler};
    const ingot_value inputs[] = {{.tensor = one.inputs[0]}, {.tensor = one.inputs[1]}};
    ingot_value output = {.tensor = one.output};
    CHECK(fixed->run_values(second, inputs, 2, &output, 1, &setting, 1, &error) == 0);
    CHECK(is_right(&one) && layers == kernels);
    fixed->destroy(first);
    fixed->destroy(second);
}

static int32_t run_growing(ingot_instance* instance, ingot_tensor past, ingot_tensor* result, ingot_stream* in) {
    float x[kWidth];
    int64_t one_row[] = {1, kWidth};
    fill(x, kWidth, 1);
    const ingot_setting setting = {"stream", in};
    const ingot_value inputs[] = {{.tensor = past}, {.tensor = floats(x, one_row)}};
    ingot_value outputs[] = {{.tensor = *result}, {0}};
    const int32_t code = growing->run_values(instance, inputs, 2, outputs, 2, &setting, in != NULL, &error);
    *result = outputs[0].tensor;
    return code;
}

static void a_run_in_a_stream_does_not_wait(void) {
    ingot_instance* instance = create(growing, "cuda:1", NULL);
    void* memory = device_memory(sizeof(float[kWidth]));
    float past[kWidth];
    float both[2][kWidth];
    int64_t one_row[] = {1, kWidth};
    fill(past, kWidth, 1);
    write_later(memory, 0, past, sizeof(past));
    const long long waits = stand_in_count("cuStreamSynchronize");
    ingot_tensor result = {.device = second_place()};
    CHECK(run_growing(instance, on_device(floats(memory, one_row), 0), &result, &stream) == INGOT_OK);
    CHECK(stand_in_count("cuStreamSynchronize") == waits && stand_in_count("work") > 0);
    read_now(both, result.data, 0, sizeof(both));
    CHECK(both[0][kWidth - 1] == past[kWidth - 1] && is_product(both[1], past));

    /* With none given, the default stream's work comes first. */
    ON_SECOND(cuMemsetD8Async((CUdeviceptr)memory, 0, sizeof(past), NULL));
    result = (ingot_tensor){0};
    CHECK(run_growing(instance, on_device(floats(memory, one_row), 0), &result, NULL) == INGOT_OK);
    CHECK(past[0] != 0 && *(float*)result.data == 0 && stand_in_count("work") == 0);

    CUgraph graph = NULL;
    stand_in_set("other threads", 0);
    ON_SECOND(cuStreamBeginCapture(stream.handle, CU_STREAM_CAPTURE_MODE_RELAXED));
    CHECK(failed_with(run_growing(instance, floats(past, one_row), &result, &stream), INGOT_INVALID_ARGUMENT,
                      "captured"));
    ON_SECOND(cuStreamEndCapture(stream.handle, &graph));
    ON_SECOND(cuGraphDestroy(graph));
    stand_in_set("other threads", 1);
    growing->destroy(instance);
    CHECK(failed_with(try_create(fixed, "cuda:0", &stream, &instance), INGOT_INVALID_ARGUMENT, "primary context"));
    free_device_memory(memory);
}

static void device_memory_is_reused_and_given_back(const char* models) {
    enum { kMostRows = 200 };
    static float past[kMostRows][kWidth];
    ingot_instance* instance = create(growing, "cuda:1", NULL);
    int64_t shape[] = {kMostRows, kWidth};
    ingot_tensor result = {0};
    const long long at_rest = stand_in_count("bytes allocated");
    CHECK(run_growing(instance, floats(past, shape), &result, NULL) == INGOT_OK);
    const long long allocations = stand_in_count("cuMemAlloc_v2");
    CHECK(run_growing(instance, floats(past, shape), &result, NULL) == INGOT_OK);
    CHECK(stand_in_count("cuMemAlloc_v2") == allocations && stand_in_count("bytes allocated") > at_rest);

    /* The device is full, but blocks that lie idle make room. */
    stand_in_set("free bytes on 1", 0);
    shape[0] = kMostRows / 4;
    CHECK(failed_with(run_growing(instance, floats(past, shape), &result, NULL), INGOT_OK, ""));
    stand_in_set("free bytes on 1", 0);
    shape[0] = kMostRows;
    CHECK(failed_with(run_growing(instance, floats(past, shape), &result, NULL), INGOT_OUT_OF_RESOURCES,
                      "cuda:1 is out"));
    stand_in_set("free bytes on 1", 1 << 30);
    CHECK(run_growing(instance, floats(past, shape), &result, NULL) == INGOT_OK && result.shape[0] == kMostRows + 1);

    CHECK(((int32_t (*)(ingot_instance*))find(load(models), "growing_trim"))(instance) == INGOT_OK);
    CHECK(stand_in_count("bytes allocated") == at_rest);
    CHECK(run_growing(instance, floats(past, shape), &result, NULL) == INGOT_OK);
    growing->destroy(instance);
}

/* Each of the driver's calls fails in turn. The outcome is an error or the right answer, and nothing is left. */
static void any_call_may_fail(void) {
    const long long objects = stand_in_count("objects");
    int nth = 1;
    for (; stand_in_count("failures") == nth - 1; ++nth) {
        stand_in_fail("", nth, CUDA_ERROR_LAUNCH_FAILED);
        ingot_instance* instance = NULL;
        if (try_create(fixed, "cuda:1", &stream, &instance) == INGOT_OK) {
            Case one;
            prepare(&one, nth);
            CHECK(run_case(instance, &one) != INGOT_OK ? error.message[0] != '\0' : is_right(&one));
            stand_in_fail("", 0, 0);
            CHECK(answers(instance, nth + 1));
        }
        stand_in_fail("", 0, 0);
        fixed->destroy(instance);
        CHECK(stand_in_count("objects") == objects && is_undisturbed(contexts[0]));
    }
    CHECK(nth > 30);
}

int main(int count, char** arguments) {
    CHECK(count == 3);
    open_library(arguments[1]);
    the_cpu_needs_no_driver();
    devices_are_listed_and_refused_with_reasons();
    only_auto_falls_back();
    CHECK(stand_in_count("objects") == 0 && is_undisturbed(NULL));

    CHECK(cuDevicePrimaryCtxRetain(&contexts[0], 0) == 0 && cuDevicePrimaryCtxRetain(&contexts[1], 1) == 0);
    CHECK(cuCtxPushCurrent(contexts[0]) == 0);
    ON_SECOND(cuStreamCreate((CUstream*)&stream.handle, CU_STREAM_NON_BLOCKING));
    ON_SECOND(cuMemAllocHost((void**)&pinned, 1 << 16));
    const long long objects = stand_in_count("objects");
    a_fixed_model_is_one_graph_on_each_of_two_devices();
    check_either_driver(arguments[2]);
    a_run_in_a_stream_does_not_wait();
    device_memory_is_reused_and_given_back(arguments[1]);
    any_call_may_fail();
    CHECK(stand_in_count("objects") == objects && is_undisturbed(contexts[0]));
    return 0;
}
