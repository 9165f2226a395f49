/* Makes each mistake that a caller of the digits model can, and checks that the instance still works after it. */
#include <stdio.h>
#include <string.h>

#include "digits.h"

static ingot_instance* instance;
static ingot_error error;
static float image[DIGITS_IMAGE_COUNT + 1];
static float wanted[DIGITS_PROBABILITIES_COUNT];
static int64_t image_shape[] = {1, 1, 8, 8};
static int failures;

static void expect(int holds, const char* what) {
    if (!holds) {
        printf("failed: %s (code %d, %s)\n", what, error.code, error.message);
        ++failures;
    }
}

static int is_wanted(const float* probabilities) {
    int same = 1;
    for (int index = 0; index < DIGITS_PROBABILITIES_COUNT; ++index) {
        same = same && probabilities[index] == wanted[index];
    }
    return same;
}

static void refused(int32_t code, int32_t wanted_code, const char* words) {
    float again[DIGITS_PROBABILITIES_COUNT];
    expect(code == wanted_code && error.code == code && strstr(error.message, words) != NULL, words);
    expect(digits_infer(instance, image, again, &error) == INGOT_OK && is_wanted(again), "usable after an error");
}

static ingot_tensor good_input(void) {
    return (ingot_tensor){.data = image, .ndim = 4, .dtype = {INGOT_FLOAT, 32, 1}, .shape = image_shape};
}

static void refused_input(ingot_tensor input, const char* words) {
    ingot_tensor output = {0};
    refused(digits_run(instance, &input, 1, &output, 1, &error), INGOT_INVALID_INPUT, words);
}

static void refused_options(ingot_options options, int32_t code, const char* words) {
    ingot_instance* other = instance;
    refused(digits_create(&options, &other, &error), code, words);
    expect(other == NULL, "a failed create gives NULL");
}

static void check_create(void) {
    const ingot_setting unknown = {"colour", "blue"};
    refused(digits_create(NULL, NULL, &error), INGOT_INVALID_ARGUMENT, "NULL");
    refused_options((ingot_options){.threads = -1}, INGOT_INVALID_ARGUMENT, "threads");
    refused_options((ingot_options){.device = "abacus"}, INGOT_UNSUPPORTED, "abacus");
    refused_options((ingot_options){.setting_count = 1}, INGOT_INVALID_ARGUMENT, "NULL");
    refused_options((ingot_options){.settings = &unknown, .setting_count = 1}, INGOT_INVALID_ARGUMENT, "colour");
}

static void check_arguments(void) {
    const ingot_tensor input = good_input();
    ingot_tensor output = {0};
    refused(digits_run(NULL, &input, 1, &output, 1, &error), INGOT_INVALID_ARGUMENT, "NULL");
    refused(digits_run(instance, NULL, 1, &output, 1, &error), INGOT_INVALID_ARGUMENT, "inputs");
    refused(digits_run(instance, &input, 1, NULL, 1, &error), INGOT_INVALID_ARGUMENT, "outputs");
    refused(digits_run(instance, &input, 0, &output, 1, &error), INGOT_INVALID_INPUT, "inputs");
    refused(digits_run(instance, &input, 1, &output, 2, &error), INGOT_INVALID_INPUT, "outputs");
    refused(digits_infer(instance, NULL, wanted, &error), INGOT_INVALID_ARGUMENT, "image");
    expect(digits_infer(instance, NULL, wanted, NULL) == INGOT_INVALID_ARGUMENT, "the error may be NULL");
    expect(digits_query(instance, "colour") == NULL && digits_query(NULL, "threads") == NULL, "unknown queries");
    digits_destroy(NULL);
}

static void check_inputs(void) {
    int64_t wider[] = {1, 1, 8, 9};
    int64_t transposed[] = {64, 64, 1, 8};
    ingot_tensor bad[8];
    for (int index = 0; index < 8; ++index) {
        bad[index] = good_input();
    }
    bad[0].dtype.code = INGOT_INT;
    refused_input(bad[0], "int32");
    bad[1].ndim = 3;
    refused_input(bad[1], "4 axes");
    bad[2].shape = wider;
    refused_input(bad[2], "axis 3");
    bad[3].shape = NULL;
    refused_input(bad[3], "NULL shape");
    bad[4].data = NULL;
    refused_input(bad[4], "NULL data");
    bad[5].strides = transposed;
    refused_input(bad[5], "strides");
    bad[6].byte_offset = 1;
    refused_input(bad[6], "aligned");
    bad[7].device.type = INGOT_CUDA;
    refused_input(bad[7], "host memory");
}

static void check_outputs(void) {
    const ingot_tensor input = good_input();
    float mine[1 + DIGITS_PROBABILITIES_COUNT] = {-1, -1};
    int64_t shape[] = {1, 9};
    ingot_tensor output = {.data = mine, .ndim = 2, .dtype = input.dtype, .shape = shape, .byte_offset = sizeof(float)};
    refused(digits_run(instance, &input, 1, &output, 1, &error), INGOT_INVALID_INPUT, "probabilities");
    expect(mine[1] == -1, "an output of the wrong shape is left alone");
    shape[1] = 10;
    expect(digits_run(instance, &input, 1, &output, 1, &error) == INGOT_OK && mine[0] == -1 && is_wanted(mine + 1),
           "an output is written at its byte_offset");
}

static void call_again(void* code, const ingot_profile_event* event) {
    (void)event;
    *(int32_t*)code = digits_infer(instance, image, wanted, NULL);
}

static void check_busy(void) {
    int32_t inner = INGOT_OK;
    const ingot_profiler profiler = {call_again, &inner};
    const ingot_setting setting = {"profiler", &profiler};
    const ingot_value input = {.kind = INGOT_TENSOR, .tensor = good_input()};
    ingot_value output = {0};
    expect(digits_run_values(instance, &input, 1, &output, 1, &setting, 1, &error) == INGOT_OK &&
               is_wanted(output.tensor.data) && inner == INGOT_BUSY,
           "a second call during the first is refused");
}

int main(void) {
    for (int index = 0; index < DIGITS_IMAGE_COUNT; ++index) {
        image[index] = (float)(index % 5) / 8;
    }
    if (digits_create(NULL, &instance, &error) || digits_infer(instance, image, wanted, &error)) {
        puts(error.message);
        return 1;
    }
    check_create();
    check_arguments();
    check_inputs();
    check_outputs();
    check_busy();
    digits_destroy(instance);
    printf("%d failures\n", failures);
    return failures != 0;
}
