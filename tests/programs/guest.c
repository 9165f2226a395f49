/* guest SCENARIO LIBRARY [OTHER]: a host program that treats a library as real ones do. See test_guest.py. */
#include "host_system.h"
#ifndef _WIN32
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#endif

enum { kRows = 512, kWidth = 64 };

static const char* path;
static const char* other_path;
static float x[kRows][kWidth];
static ingot_tensor outputs[2];
static ingot_error error;

static const ingot_model_api* api_of(void* library) { return directory_of(library)->models; }

static int32_t create_with(const ingot_model_api* api, int threads, const char* key, const void* value,
                           ingot_instance** instance) {
    const ingot_setting setting = {key, value};
    const ingot_options options = {.threads = threads, .settings = &setting, .setting_count = key != NULL};
    return api->create(&options, instance, &error);
}

static ingot_instance* create(const ingot_model_api* api, int threads) {
    ingot_instance* instance;
    CHECK(create_with(api, threads, NULL, NULL, &instance) == INGOT_OK);
    return instance;
}

static int32_t run(const ingot_model_api* api, ingot_instance* instance) {
    static int64_t shape[] = {kRows, kWidth};
    const ingot_tensor input = {.data = x, .ndim = 2, .dtype = {INGOT_FLOAT, 32, 1}, .shape = shape};
    outputs[0].data = outputs[1].data = NULL;
    return api->run(instance, &input, 1, outputs, 2, &error);
}

/* The first output is x times a matrix of small whole numbers, which the library's `scale` multiplies. */
static void check_answer(const ingot_model_api* api, ingot_instance* instance, int scale) {
    CHECK(run(api, instance) == INGOT_OK);
    for (int position = 0; position < kRows * kWidth; position += 61) {
        float wanted = 0;
        for (int inner = 0; inner < kWidth; ++inner) {
            wanted += x[position / kWidth][inner] * (float)(scale * ((inner + 2 * (position % kWidth)) % 5 - 2));
        }
        CHECK(((const float*)outputs[0].data)[position] == wanted);
    }
}

/* A thread that has been joined may stay listed for a moment. */
static int comes_down_to(int threads) {
    for (int tries = 0; tries < 1000 && thread_count() != threads; ++tries) {
        sleep_ms(10);
    }
    return thread_count() == threads;
}

static void rounds_leave_nothing(void) {
    const int threads = thread_count();
    long long settled = 0;
    for (int round = -5; round < 100; ++round) {
        settled = round == 0 ? mapped_kib() : settled;
        void* library = load(path);
        const ingot_model_api* api = api_of(library);
        ingot_instance* instance = create(api, 3);
        CHECK(round != 0 || thread_count() >= threads + 2);
        check_answer(api, instance, 1);
        api->destroy(instance);
        unload(library);
        CHECK(!is_loaded(path));
    }
    CHECK(comes_down_to(threads));
    CHECK(mapped_kib() - settled < 400); /* one page a round would show */
}

static void exit_with_live_instance(void) {
    const ingot_model_api* api = api_of(load(path));
    check_answer(api, create(api, 3), 1);
    exit(0);
}

static void unload_with_live_instance(void) {
    void* library = load(path);
    const ingot_model_api api = *api_of(library);
    ingot_instance* instance = create(&api, 3);
    check_answer(&api, instance, 1);
    unload(library);
    CHECK(is_loaded(path));
    check_answer(&api, instance, 1);
    api.destroy(instance);
    CHECK(!is_loaded(path));
}

static void affinity_sets_the_default(void) {
    keep_to_one_core();
    const ingot_model_api* api = api_of(load(path));
    CHECK(strcmp(api->query(create(api, 0), "threads"), "1") == 0);
}

static void idle_costs_nothing(void) {
    const ingot_model_api* api = api_of(load(path));
    check_answer(api, create(api, 4), 1);
    int still = 0;
    for (int tries = 0; tries < 20 && !still; ++tries) {
        const double before = processor_ms();
        sleep_ms(200);
        still = processor_ms() - before < 1;
    }
    CHECK(still);
}

#ifdef __x86_64__
static unsigned long long float_state(void) { return __builtin_ia32_stmxcsr(); }
/* Flush to zero, round down, and trap on everything. */
static void upset_float_state(void) { __builtin_ia32_ldmxcsr(0xA040); }
#elif defined(__i386__)
static unsigned long long float_state(void) {
    unsigned vector_state;
    unsigned short x87_modes;
    __asm__ volatile("stmxcsr %0\n fnstcw %1" : "=m"(vector_state), "=m"(x87_modes));
    return (unsigned long long)vector_state << 32 | x87_modes;
}
static void upset_float_state(void) {
    __asm__ volatile("ldmxcsr %0\n fnclex\n fldcw %1" : : "m"((unsigned){0xA040}), "m"((unsigned short){0x0440}));
}
#elif defined(__arm__)
static unsigned long long float_state(void) {
    return __builtin_arm_get_fpscr() & 0x0FFFFFFF;
} /* without a comparison */
static void upset_float_state(void) { __builtin_arm_set_fpscr(0x1800000); }
#else
static unsigned long long float_state(void) {
    unsigned long long modes, flags;
    __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(modes), "=r"(flags));
    return modes << 32 | flags;
}
static void upset_float_state(void) { __asm__ volatile("msr fpcr, %0\n msr fpsr, xzr" : : "r"(0x1800000ULL)); }
#endif

static int tasks_run;

static void backwards(void* context, void (*task)(void*, int32_t), void* argument, int32_t count) {
    upset_float_state();
    for (; count > 0; ++*(int*)context) {
        task(argument, --count);
    }
}

/* The second output is x / 3, which shows the rounding mode and what becomes of denormals. */
static void float_state_is_kept_apart(void) {
    static float wanted[kRows][kWidth];
    for (int position = 0; position < kRows * kWidth; ++position) {
        float* element = &x[position / kWidth][position % kWidth];
        *element *= position % 2 ? 1e-40F : 1;
        wanted[position / kWidth][position % kWidth] = *element / 3;
    }
    const ingot_model_api* api = api_of(load(path));
    const ingot_parallel_for host = {backwards, &tasks_run};
    upset_float_state();
    const unsigned long long state = float_state();
    for (int hosted = 0; hosted < 2; ++hosted) {
        ingot_instance* instance;
        CHECK(create_with(api, 3, hosted ? "parallel_for" : NULL, &host, &instance) == INGOT_OK);
        CHECK(run(api, instance) == INGOT_OK && memcmp(outputs[1].data, (const char*)wanted, sizeof(wanted)) == 0);
        api->destroy(instance);
        CHECK(float_state() == state);
    }
    _Exit(0);
}

static void denormals_may_be_zero(void) {
    static const float kZeros[kRows][kWidth];
    for (int position = 0; position < kRows * kWidth; ++position) {
        x[position / kWidth][position % kWidth] = position % 2 ? 1e-40F : 2e-38F; /* whose third is denormal */
    }
    const ingot_model_api* api = api_of(load(path));
    const ingot_parallel_for host = {backwards, &tasks_run};
    const ingot_setting settings[] = {{"denormals", "zero"}, {"parallel_for", &host}};
    ingot_instance* instance;
    const unsigned long long state = float_state();
    for (size_t count = 1; count <= 2; ++count) {
        const ingot_options options = {.threads = 3, .settings = settings, .setting_count = count};
        CHECK(api->create(&options, &instance, &error) == INGOT_OK);
        for (int round = 0; round < 300; ++round) { /* until the workers have had a share */
            CHECK(run(api, instance) == INGOT_OK && memcmp(outputs[1].data, (const char*)kZeros, sizeof(kZeros)) == 0);
        }
        CHECK(float_state() == state);
    }
    CHECK(create_with(api, 1, "denormals", "keep", &instance) == INGOT_OK && run(api, instance) == INGOT_OK);
    CHECK(*(const float*)outputs[1].data > 0);
    CHECK(create_with(api, 1, "denormals", "flush", &instance) == INGOT_INVALID_ARGUMENT);
    CHECK(strstr(error.message, "give keep or zero"));
}

static void outputs_have_strides(void) {
    const ingot_model_api* api = api_of(load(path));
    CHECK(run(api, create(api, 1)) == INGOT_OK);
    CHECK(outputs[0].strides != NULL && outputs[0].strides[0] == kWidth && outputs[0].strides[1] == 1);
}

/* Cut to 32 bits, either would look like the input that the other scenarios give. */
static void sizes_do_not_wrap(void) {
    const ingot_model_api* api = api_of(load(path));
    int64_t shapes[2][2] = {{kRows + (1 << 24), kWidth}, {kRows, kWidth}};
    for (uint64_t is_far = 0; is_far < 2; ++is_far) {
        const ingot_tensor input = {x, {INGOT_CPU, 0}, 2, {INGOT_FLOAT, 32, 1}, shapes[is_far], NULL, is_far << 32};
        CHECK(api->run(create(api, 1), &input, 1, outputs, 2, &error) == INGOT_INVALID_INPUT);
        CHECK(strstr(error.message, "more than a 32-bit program can hold"));
    }
}

/* System V for x86-64 has no callee-saved vector register. */
#if defined(_WIN64)
typedef double Saved __attribute__((vector_size(16)));
#define EACH_SAVED(F) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15)
#define FILL(n)                                          \
    register Saved saved##n __asm__("xmm" #n) = {n, -n}; \
    __asm__ volatile("" : "+x"(saved##n));
#define VERIFY(n)                          \
    __asm__ volatile("" : "+x"(saved##n)); \
    CHECK(saved##n[0] == n && saved##n[1] == -n);
#elif defined(__aarch64__)
#define EACH_SAVED(F) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15)
#define FILL(n)                                   \
    register double saved##n __asm__("d" #n) = n; \
    __asm__ volatile("" : "+w"(saved##n));
#define VERIFY(n)                          \
    __asm__ volatile("" : "+w"(saved##n)); \
    CHECK(saved##n == n);
#endif

#ifdef EACH_SAVED
static void vector_registers_are_saved(void) {
    const ingot_model_api* api = api_of(load(path));
    EACH_SAVED(FILL)
    CHECK(run(api, create(api, 1)) == INGOT_OK);
    EACH_SAVED(VERIFY)
}
#endif

static void two_libraries_coexist(void) {
    const ingot_model_api* first = api_of(load(path));
    const ingot_model_api* second = api_of(load(other_path));
    ingot_instance* one = create(first, 2);
    ingot_instance* two = create(second, 2);
    check_answer(first, one, 1);
    check_answer(second, two, 2);
    CHECK(run(first, two) == INGOT_INVALID_ARGUMENT);
    first->destroy(one);
    check_answer(second, two, 2);
}

static void host_parallel_for_is_used(void) {
    const int threads = thread_count();
    const ingot_model_api* api = api_of(load(path));
    const ingot_parallel_for host = {backwards, &tasks_run};
    ingot_instance* instance;
    CHECK(create_with(api, 4, "parallel_for", &host, &instance) == INGOT_OK);
    check_answer(api, instance, 1);
    CHECK(tasks_run >= 4 && thread_count() == threads);
}

typedef struct {
    int allowed;
    size_t held;
    size_t used;
    char memory[8 << 20];
} Ration;

static void* allocate(void* context, size_t size, size_t alignment) {
    Ration* ration = context;
    char* next = ration->memory + ration->used;
    next += -(uintptr_t)next % alignment;
    if (ration->allowed-- <= 0 || next + size > ration->memory + sizeof(ration->memory)) {
        return NULL;
    }
    ration->used = next + size - ration->memory;
    ration->held += size;
    return memset(next, 0xA5, size);
}

static void release(void* context, void* memory, size_t size) {
    memset(memory, 0x5A, size);
    ((Ration*)context)->held -= size;
}

/* Lets each allocation in turn be the first to fail. */
static void host_allocator_is_used_and_may_fail(void) {
    static Ration ration;
    const ingot_model_api* api = api_of(load(path));
    const ingot_allocator allocator = {allocate, release, &ration};
    int failures = 0;
    for (int32_t code = -1; code != INGOT_OK; failures += code != INGOT_OK) {
        ingot_instance* instance;
        ration.allowed = failures;
        ration.used = 0;
        code = create_with(api, 2, "allocator", &allocator, &instance);
        code = code == INGOT_OK ? run(api, instance) : code;
        CHECK(code == INGOT_OK || (code == INGOT_OUT_OF_RESOURCES && strstr(error.message, "out of memory")));
        if (instance != NULL) {
            ration.allowed = 100;
            check_answer(api, instance, 1);
            CHECK((size_t)((char*)outputs[0].data - ration.memory) < ration.used);
        }
        api->destroy(instance);
        CHECK(ration.held == 0);
    }
    CHECK(failures >= 2);
}

static void a_warm_run_allocates_nothing(void) {
    static Ration ration = {.allowed = 100};
    const ingot_model_api* api = api_of(load(path));
    const ingot_allocator allocator = {allocate, release, &ration};
    ingot_instance* instance;
    CHECK(create_with(api, 2, "allocator", &allocator, &instance) == INGOT_OK);
    /* One run's outputs last until the next has ended, so it takes two to reach the most memory. */
    check_answer(api, instance, 1);
    check_answer(api, instance, 1);
    ration.allowed = 0;
    for (int round = 0; round < 20; ++round) {
        check_answer(api, instance, 1);
    }
    CHECK(ration.allowed == 0);
}

#ifndef _WIN32
static void child_of_a_fork_carries_on(void) {
    const ingot_model_api* api = api_of(load(path));
    ingot_instance* instance = create(api, 3);
    ingot_instance* unused = create(api, 3);
    check_answer(api, instance, 1);
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        api->destroy(unused);
        check_answer(api, instance, 1);
        CHECK(thread_count() == 3);
        api->destroy(instance);
        _Exit(comes_down_to(1) ? 0 : 1);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    check_answer(api, instance, 1);
}

static void workers_take_no_signal(void) {
    const ingot_model_api* api = api_of(load(path));
    check_answer(api, create(api, 3), 1);
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    CHECK(!sigismember(&before, SIGTERM));
    kill(getpid(), SIGTERM);
    sleep_ms(50);
    CHECK(sigwaitinfo(&signals, NULL) == SIGTERM);
}

/* Address space for a few stacks, but not for a thousand. */
static void lack_of_threads_is_an_error(void) {
    const ingot_model_api* api = api_of(load(path));
    const struct rlimit limit = {1024 * mapped_kib() + (48 << 20), RLIM_INFINITY};
    ingot_instance* instance;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    CHECK(create_with(api, 1000, NULL, NULL, &instance) == INGOT_OUT_OF_RESOURCES && instance == NULL);
    CHECK(strstr(error.message, "cannot start 1000 threads") && comes_down_to(1));
    check_answer(api, create(api, 1), 1);
}

/* With OTHER as a folder, the library sees that folder's proc/ and sys/ in place of the real ones, and 64 cores or
 * those of the variable PRETENDED_MASK. */
static int pretending;

int open(const char* name, int flags, ...) {
    char moved[4096];
    snprintf(moved, sizeof(moved), "%s%s", pretending ? other_path : "", name);
    return (int)syscall(SYS_openat, AT_FDCWD, moved, flags, 0600);
}

int sched_getaffinity(pid_t process, size_t size, cpu_set_t* mask) {
    memset(mask, 0, size);
    const char* given = getenv("PRETENDED_MASK");
    const unsigned long long cores = given != NULL ? strtoull(given, NULL, 16) : ~0ULL;
    memcpy(mask, &cores, pretending ? sizeof(cores) : 0);
    return pretending || syscall(SYS_sched_getaffinity, process, size, mask) > 0 ? 0 : -1;
}

static void print_default_threads(void) {
    const ingot_model_api* api = api_of(load(path));
    const ingot_parallel_for host = {backwards, &tasks_run};
    ingot_instance* instance;
    pretending = 1;
    CHECK(create_with(api, 0, "parallel_for", &host, &instance) == INGOT_OK);
    printf("%s", api->query(instance, "threads"));
}

/* OTHER is the instruction set. */
static void print_instructions(void) {
    const ingot_model_api* api = api_of(load(path));
    ingot_instance* instance;
    CHECK(create_with(api, 1, "instruction_set", other_path, &instance) == INGOT_OK);
    printf("%s %s", api->query(instance, "dot_product"), api->query(instance, "matrix_unit"));
}

static void weights_are_found_after_a_change_of_folder(void) {
    const ingot_model_api* api = api_of(load(path));
    CHECK(chdir("/") == 0);
    check_answer(api, create(api, 1), 1);
}
#endif

static void weights_may_be_elsewhere(void) {
    const ingot_model_api* api = api_of(load(path));
    ingot_instance* instance;
    CHECK(create_with(api, 1, NULL, NULL, &instance) == INGOT_NO_WEIGHTS && instance == NULL);
    CHECK(create_with(api, 1, "weight_file", other_path, &instance) == INGOT_OK);
    check_answer(api, instance, 1);
}

int main(int count, char** arguments) {
    CHECK(count >= 3);
    path = arguments[2];
    other_path = arguments[3];
    for (int position = 0; position < kRows * kWidth; ++position) {
        x[position / kWidth][position % kWidth] = (float)(position * 7 % 11 - 5);
    }
    SCENARIO(rounds_leave_nothing)
    SCENARIO(exit_with_live_instance)
    SCENARIO(unload_with_live_instance)
    SCENARIO(affinity_sets_the_default)
    SCENARIO(idle_costs_nothing)
    SCENARIO(float_state_is_kept_apart)
    SCENARIO(denormals_may_be_zero)
    SCENARIO(outputs_have_strides)
    SCENARIO(sizes_do_not_wrap)
    SCENARIO(two_libraries_coexist)
    SCENARIO(host_parallel_for_is_used)
    SCENARIO(host_allocator_is_used_and_may_fail)
    SCENARIO(a_warm_run_allocates_nothing)
    SCENARIO(weights_may_be_elsewhere)
#ifdef EACH_SAVED
    SCENARIO(vector_registers_are_saved)
#endif
#ifndef _WIN32
    SCENARIO(child_of_a_fork_carries_on)
    SCENARIO(workers_take_no_signal)
    SCENARIO(lack_of_threads_is_an_error)
    SCENARIO(print_default_threads)
    SCENARIO(print_instructions)
    SCENARIO(weights_are_found_after_a_change_of_folder)
#endif
    CHECK(!"a known scenario");
}
