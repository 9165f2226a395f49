/* cancel LIBRARY [DEVICE]: cancels runs of the models of test_cancel.py in each way that C has. */
#include "host_system.h"

static const ingot_model_api* api;
static ingot_instance* instance;
static ingot_error error;
static ingot_value output;
static int flag;
static int calls;

static void set_flag(int value) { __atomic_store_n(&flag, value, __ATOMIC_SEQ_CST); }

static int32_t run(int64_t count, const char* key, const void* value) {
    static float x[64];
    static int64_t shape[] = {1, 64};
    const ingot_value inputs[] = {{.tensor = {.data = &count, .dtype = {INGOT_INT, 64, 1}}},
                                  {.tensor = {.data = x, .ndim = 2, .dtype = {INGOT_FLOAT, 32, 1}, .shape = shape}}};
    const ingot_setting settings[] = {{"cancel", &flag}, {key, value}};
    calls = 0;
    return api->run_values(instance, inputs, 2, &output, 1, settings, key != NULL ? 2 : 1, &error);
}

static int has_output(float wanted) { return ((const float*)output.tensor.data)[63] == wanted; }

/* The outputs of the run before are still there, and the next is right. */
static void check_cancelled(int32_t code) {
    CHECK(code == INGOT_CANCELLED && error.code == code && strstr(error.message, "cancelled") && has_output(3));
    set_flag(0);
    CHECK(run(5, NULL, NULL) == INGOT_OK && has_output(5));
    CHECK(run(3, NULL, NULL) == INGOT_OK && has_output(3));
}

static void* cancel_soon(void* unused) {
    sleep_ms(50);
    set_flag(1);
    return unused;
}

static void cancel_at_third_call(void* context) {
    (void)context;
    set_flag(++calls >= 3);
}

static void cancel_after_first_layer(void* context, const ingot_profile_event* event) {
    (void)context, (void)event;
    ++calls;
    set_flag(1);
}

int main(int count, char** arguments) {
    const int64_t kForEver = 1000000000000LL;
    const ingot_options options = {.threads = 2, .device = count > 2 ? arguments[2] : NULL};
    const ingot_heartbeat heartbeat = {cancel_at_third_call, NULL, 5};
    const ingot_profiler profiler = {cancel_after_first_layer, NULL};
    api = directory_of(load(arguments[1]))->models;
    CHECK(api->create(&options, &instance, &error) == INGOT_OK);
    CHECK(run(3, NULL, NULL) == INGOT_OK && has_output(3));

    set_flag(1);
    check_cancelled(run(0, NULL, NULL));

    start_thread(cancel_soon, NULL);
    check_cancelled(run(kForEver, NULL, NULL));

    int32_t code = run(kForEver, "heartbeat", &heartbeat);
    CHECK(calls == 3);
    check_cancelled(code);

    code = run(0, "profiler", &profiler);
    CHECK(calls == 1);
    check_cancelled(code);
    api->destroy(instance);
    return 0;
}
