/* What a host may do with a GPU library on either driver. The program that includes this defines the functions below.
 *
 * The library has two models. With W[i][j] = (i + 2 * j) % 5 - 2 of 64 by 64:
 *     fixed(x [4, 64], rows [4]) = (x @ W)[rows]
 *     growing(past [n, 64], x [1, 64]) = concat(past, x @ W), and its shape */
#ifndef GPU_HOST_H
#define GPU_HOST_H

#include "host_system.h"
#include "ingot/devices.h"

/* All on the second device, and in one stream of the host's. */
static const char* second_device(void);
static ingot_device second_place(void);
static ingot_stream* own_stream(void);
static void* device_memory(size_t bytes);
static void free_device_memory(void* memory);
static void write_later(void* memory, size_t offset, const void* from, size_t bytes);
static void read_now(void* to, void* memory, size_t offset, size_t bytes);

enum { kWidth = 64, kRows = 4, kCount = kRows * kWidth };

static const ingot_model_api* fixed;
static const ingot_model_api* growing;
static ingot_devices_function list_devices;
static ingot_error error;

static inline void open_library(const char* path) {
    void* library = load(path);
    fixed = directory_of(library)->models;
    growing = fixed + 1;
    list_devices = (ingot_devices_function)find(library, "ingot_devices");
    CHECK(list_devices != NULL);
}

static inline int failed_with(int32_t code, int32_t wanted, const char* words) {
    const int as_wanted = code == wanted && strstr(error.message, words) != NULL;
    if (!as_wanted) {
        fprintf(stderr, "got %d: %s\n", (int)code, error.message);
    }
    return as_wanted;
}

static inline int32_t try_create(const ingot_model_api* api, const char* device, ingot_stream* stream,
                                 ingot_instance** instance) {
    const ingot_setting setting = {"stream", stream};
    const ingot_options options = {1, device, &setting, stream != NULL};
    return api->create(&options, instance, &error);
}

static inline ingot_instance* create(const ingot_model_api* api, const char* device, ingot_stream* stream) {
    ingot_instance* instance = NULL;
    CHECK(failed_with(try_create(api, device, stream, &instance), INGOT_OK, ""));
    return instance;
}

static inline int is_refused(const char* device, int32_t code, const char* words) {
    ingot_instance* instance = NULL;
    return failed_with(try_create(fixed, device, NULL, &instance), code, words) && instance == NULL;
}

static inline ingot_tensor floats(void* data, int64_t* shape) {
    return (ingot_tensor){data, {INGOT_CPU, 0}, 2, {INGOT_FLOAT, 32, 1}, shape, NULL, 0};
}

static inline ingot_tensor on_device(ingot_tensor tensor, size_t offset) {
    tensor.device = second_place();
    tensor.byte_offset = offset;
    return tensor;
}

static inline void fill(float* x, int count, int seed) {
    for (int index = 0; index < count; ++index) {
        x[index] = (float)((index * index + seed) % 7 - 3);
    }
}

static inline int is_product(const float* row, const float* x) {
    for (int column = 0; column < kWidth; ++column) {
        float sum = 0;
        for (int depth = 0; depth < kWidth; ++depth) {
            sum += x[depth] * (float)((depth + 2 * column) % 5 - 2);
        }
        if (row[column] != sum) {
            return 0;
        }
    }
    return 1;
}

/* The arguments of `fixed`. */
typedef struct {
    float x[kCount];
    int64_t rows[kRows];
    float y[kCount];
    int64_t shape[2];
    ingot_tensor inputs[2];
    ingot_tensor output;
} Case;

static inline void prepare(Case* one, int seed) {
    *one = (Case){.rows = {3, 0, seed % kRows, 1}, .shape = {kRows, kWidth}};
    fill(one->x, kCount, seed);
    one->inputs[0] = floats(one->x, one->shape);
    one->inputs[1] = (ingot_tensor){one->rows, {INGOT_CPU, 0}, 1, {INGOT_INT, 64, 1}, one->shape, NULL, 0};
    one->output = floats(one->y, one->shape);
}

static inline int32_t run_case(ingot_instance* instance, Case* one) {
    return fixed->run(instance, one->inputs, 2, &one->output, 1, &error);
}

static inline int is_right(const Case* one) {
    int right = 1;
    for (int row = 0; row < kRows; ++row) {
        right = right && is_product(one->y + row * kWidth, one->x + one->rows[row] * kWidth);
    }
    return right;
}

static inline int answers(ingot_instance* instance, int seed) {
    Case one;
    prepare(&one, seed);
    return failed_with(run_case(instance, &one), INGOT_OK, "") && is_right(&one);
}

static inline void bad_data_leaves_the_instance_usable(void) {
    ingot_instance* instance = create(fixed, second_device(), NULL);
    for (int round = 0; round < 2; ++round) {
        Case one;
        prepare(&one, 0);
        one.rows[2] = 77;
        CHECK(failed_with(run_case(instance, &one), INGOT_INVALID_INPUT, "77") && one.y[0] == 0 && one.y[1] == 0);
        CHECK(answers(instance, round));
    }
    fixed->destroy(instance);
}

/* The inputs are still on their way when the run starts, and the host waits only for its own stream. */
static inline void tensors_on_the_device_follow_the_stream(void) {
    ingot_instance* instance = create(fixed, second_device(), own_stream());
    void* memory = device_memory(4096);
    Case one;
    for (int seed = 0; seed < 3; ++seed) {
        prepare(&one, seed);
        write_later(memory, 4, one.x, sizeof(one.x));
        write_later(memory, 1032, one.rows, sizeof(one.rows));
        one.inputs[0] = on_device(floats(memory, one.shape), 4);
        one.inputs[1].data = memory;
        one.inputs[1] = on_device(one.inputs[1], 1032);
        const size_t offset = seed == 2 ? 4 : 2052; /* an output may take an input's place */
        one.output = on_device(floats(memory, one.shape), offset);
        CHECK(failed_with(run_case(instance, &one), INGOT_OK, ""));
        read_now(one.y, memory, offset, sizeof(one.y));
        CHECK(is_right(&one));
    }

    int64_t other_shape[] = {kWidth, kRows};
    one.output.shape = other_shape;
    CHECK(failed_with(run_case(instance, &one), INGOT_INVALID_INPUT, "output 'y' must have shape [4, 64]"));
    one.output = on_device(floats(memory, one.shape), 4000);
    CHECK(failed_with(run_case(instance, &one), INGOT_INVALID_INPUT, "output 'y' does not lie in memory that"));
    one.inputs[0].device.id = 0;
    CHECK(failed_with(run_case(instance, &one), INGOT_INVALID_INPUT, "input 'x' is on device 0 of type"));
    CHECK(answers(instance, 1));
    fixed->destroy(instance);

    instance = create(fixed, "cpu", NULL);
    CHECK(failed_with(run_case(instance, &one), INGOT_INVALID_INPUT, "must be in host memory"));
    fixed->destroy(instance);
    CHECK(failed_with(try_create(fixed, "auto", own_stream(), &instance), INGOT_INVALID_ARGUMENT, "device's name"));
    free_device_memory(memory);
}

/* A cache that stays on the device: each run's output is the next one's input. */
static inline void outputs_are_lent_on_the_device(int steps) {
    ingot_instance* instance = create(growing, second_device(), own_stream());
    float* all = malloc((size_t)steps * sizeof(float[kWidth]));
    float x[kWidth];
    int64_t empty[] = {0, kWidth};
    int64_t one_row[] = {1, kWidth};
    ingot_tensor inputs[] = {floats(NULL, empty), floats(x, one_row)};
    ingot_tensor outputs[] = {{.device = second_place()}, {.device = second_place()}};
    for (int step = 0; step < steps; ++step) {
        fill(x, kWidth, step);
        CHECK(failed_with(growing->run(instance, inputs, 2, outputs, 2, &error), INGOT_OK, ""));
        CHECK(outputs[0].shape[0] == step + 1 && outputs[0].device.type == second_place().type);
        inputs[0] = outputs[0];
    }
    int64_t shape[2];
    read_now(shape, outputs[1].data, 0, sizeof(shape));
    CHECK(shape[0] == steps && shape[1] == kWidth);
    read_now(all, outputs[0].data, 0, (size_t)steps * sizeof(x));
    for (int step = 0; step < steps; ++step) {
        fill(x, kWidth, step);
        CHECK(is_product(all + step * kWidth, x));
    }
    free(all);
    growing->destroy(instance);
}

/* The vision library's NMS, and its float64 route by way of the CPU, on tensors that are on the device. */
static inline void vision_takes_tensors_on_the_device(const char* path) {
    typedef int32_t Suppress(ingot_instance*, const ingot_tensor*, const ingot_tensor*, double, ingot_tensor*, int64_t*,
                             ingot_error*);
    typedef int32_t SetStream(ingot_instance*, const ingot_stream*, ingot_error*);
    void* library = load(path);
    ingot_model_api api = {0};
    *(void**)&api.create = find(library, "ingot_vision_create");
    *(void**)&api.destroy = find(library, "ingot_vision_destroy");
    ingot_instance* instance = create(&api, second_device(), own_stream());
    CHECK(((SetStream*)find(library, "ingot_vision_set_stream"))(instance, own_stream(), &error) == INGOT_OK);

    static const float narrow[] = {0, 0, 4, 4, 1, 0, 4, 4, 9, 9, 12, 12, 1, 3, 2};
    static const double wide[] = {0, 0, 4, 4, 1, 0, 4, 4, 9, 9, 12, 12, 3, 1, 4};
    void* memory = device_memory(512);
    int64_t shape[] = {3, 4};
    for (size_t width = 4; width <= 8; width += 4) {
        write_later(memory, 8, width == 4 ? (const void*)narrow : wide, 15 * width);
        const ingot_dtype real = {INGOT_FLOAT, (uint8_t)(8 * width), 1};
        const ingot_tensor boxes = {memory, second_place(), 2, real, shape, NULL, 8};
        const ingot_tensor scores = {memory, second_place(), 1, real, shape, NULL, 8 + 12 * width};
        ingot_tensor kept = {memory, second_place(), 1, {INGOT_INT, 64, 1}, shape, NULL, 256};
        int64_t count = 0;
        int64_t indices[2];
        CHECK(failed_with(
            ((Suppress*)find(library, "ingot_vision_nms"))(instance, &boxes, &scores, 0.5, &kept, &count, &error),
            INGOT_OK, ""));
        read_now(indices, memory, 256, sizeof(indices));
        CHECK(count == 2 && indices[0] == (width == 4 ? 1 : 2) && indices[1] == (width == 4 ? 2 : 0));
    }
    api.destroy(instance);
    free_device_memory(memory);
}

static inline void check_either_driver(const char* vision_library) {
    bad_data_leaves_the_instance_usable();
    tensors_on_the_device_follow_the_stream();
    outputs_are_lent_on_the_device(20);
    vision_takes_tensors_on_the_device(vision_library);
}

#endif
