/* resources SCENARIO LIBRARY: what an instance takes from the system, and gives back. See test_resources.py. */
#include "host_system.h"

enum { kWidth = 64, kManyRows = 1 << 17, kTensorKib = kManyRows * kWidth * 4 / 1024 };

static const ingot_model_api* api;
static int32_t (*trim)(ingot_instance*);
static void* library;
static ingot_instance* instance;
static ingot_tensor output;
static float x[kManyRows][kWidth];

static void create(const char* key, const void* value) {
    const ingot_setting setting = {key, value};
    const ingot_options options = {.threads = 2, .settings = &setting, .setting_count = key != NULL};
    CHECK(api->create(&options, &instance, NULL) == INGOT_OK);
}

/* The model gives its input back, by way of two more tensors of that size. */
static int is_right(void) { return memcmp(output.data, (const char*)x, output.shape[0] * sizeof(x[0])) == 0; }

static void run(int64_t rows) {
    int64_t shape[] = {rows, kWidth};
    const ingot_tensor input = {.data = x, .ndim = 2, .dtype = {INGOT_FLOAT, 32, 1}, .shape = shape};
    CHECK(api->run(instance, &input, 1, &output, 1, NULL) == INGOT_OK && is_right());
}

static void trimming_gives_pages_back(void) {
    create(NULL, NULL);
    run(1);
    const long long before = resident_kib();
    for (int round = 0; round < 2; ++round) {
        run(kManyRows);
        CHECK(resident_kib() - before > 3 * kTensorKib / 2);
        CHECK(trim(instance) == INGOT_OK && is_right() && resident_kib() - before < 3 * kTensorKib / 2);
        run(1);
        CHECK(trim(instance) == INGOT_OK && is_right() && resident_kib() - before < kTensorKib / 4);
    }
    CHECK(trim(NULL) == INGOT_INVALID_ARGUMENT);
}

/* For a library whose sizes are fixed. */
static void trimming_gives_the_arena_back(void) {
    const long long before = resident_kib();
    create("trim", "outputs");
    for (int round = 0; round < 2; ++round) {
        run(kManyRows);
        CHECK(resident_kib() - before > 3 * kTensorKib / 2);
        CHECK(trim(instance) == INGOT_OK && resident_kib() - before < kTensorKib / 4);
    }
}

static void* allocate(void* context, size_t size, size_t alignment) {
    char* block = malloc(size + alignment + sizeof(void*));
    char* memory = block + sizeof(void*) + (-(uintptr_t)(block + sizeof(void*)) % alignment);
    ((void**)memory)[-1] = block;
    *(long long*)context += (long long)size;
    return memory;
}

static void release(void* context, void* memory, size_t size) {
    *(long long*)context -= (long long)size;
    free(((void**)memory)[-1]);
}

static void trimming_gives_the_hosts_memory_back(void) {
    long long held = 0;
    const ingot_allocator allocator = {allocate, release, &held};
    create("allocator", &allocator);
    run(kManyRows);
    run(1);
    CHECK(held / 1024 > 2 * kTensorKib && trim(instance) == INGOT_OK && is_right());
    run(1);
    CHECK(held / 1024 < kTensorKib / 4);
    run(kManyRows);
    api->destroy(instance);
    CHECK(held == 0);
}

#ifdef _WIN32
static void only_pages_in_use_are_committed(void) {
    create(NULL, NULL);
    const long long before = mapped_kib();
    run(kManyRows);
    run(kManyRows); /* the first output is still there, so a region for four more tensors is added */
    CHECK(mapped_kib() - before < 7 * kTensorKib / 2);
}

/* Gives the library another function in the place of one that it imports. */
static void replace_import(const char* name, void* replacement) {
    char* base = library;
    const IMAGE_NT_HEADERS* headers = (void*)(base + ((IMAGE_DOS_HEADER*)base)->e_lfanew);
    const IMAGE_IMPORT_DESCRIPTOR* imports =
        (void*)(base + headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress);
    void** slot = (void*)(base + imports->FirstThunk);
    for (const ULONGLONG* entry = (void*)(base + imports->OriginalFirstThunk); *entry != 0; ++entry, ++slot) {
        DWORD protection;
        if (strcmp(((IMAGE_IMPORT_BY_NAME*)(base + *entry))->Name, name) == 0) {
            CHECK(VirtualProtect(slot, sizeof(*slot), PAGE_READWRITE, &protection));
            *slot = replacement;
        }
    }
}

/* A machine with two groups of 48 processors. */
static DWORD_PTR process_mask;
static USHORT process_groups;

static BOOL pretended_masks(HANDLE process, DWORD_PTR* own, DWORD_PTR* all) {
    *own = process_mask;
    *all = process_mask != 0 ? 0xFFFFFFFFFFFF : 0;
    return TRUE;
}

static BOOL pretended_groups(HANDLE process, USHORT* count, USHORT* groups) {
    const BOOL fits = *count >= process_groups;
    *count = process_groups;
    return fits;
}

static DWORD pretended_count(WORD group) { return group == ALL_PROCESSOR_GROUPS ? 96 : 48; }

static void never_called(void* context, void (*task)(void*, int32_t), void* argument, int32_t count) { abort(); }

static int default_threads(DWORD_PTR mask, USHORT groups) {
    const ingot_parallel_for host = {never_called, NULL};
    const ingot_setting setting = {"parallel_for", &host};
    const ingot_options options = {.settings = &setting, .setting_count = 1};
    process_mask = mask;
    process_groups = groups;
    CHECK(api->create(&options, &instance, NULL) == INGOT_OK);
    return atoi(api->query(instance, "threads"));
}

static void all_groups_of_processors_count(void) {
    replace_import("GetProcessAffinityMask", pretended_masks);
    replace_import("GetProcessGroupAffinity", pretended_groups);
    replace_import("GetActiveProcessorCount", pretended_count);
    CHECK(default_threads(0xFFFFFFFFFFFF, 2) == 96); /* Windows 11 */
    CHECK(default_threads(0xFFFFFFFFFFFF, 1) == 48); /* Windows 10, whose new threads stay in the process's group */
    CHECK(default_threads(0, 2) == 96);
    CHECK(default_threads(0xF, 1) == 4);
}
#endif

int main(int count, char** arguments) {
    CHECK(count == 3);
    api = directory_of(library = load(arguments[2]))->models;
    trim = (int32_t (*)(ingot_instance*))find(library, "copying_trim");
    for (int position = 0; position < kManyRows * kWidth; ++position) {
        x[position / kWidth][position % kWidth] = (float)(1 + position % 101);
    }
    SCENARIO(trimming_gives_pages_back)
    SCENARIO(trimming_gives_the_arena_back)
    SCENARIO(trimming_gives_the_hosts_memory_back)
#ifdef _WIN32
    SCENARIO(only_pages_in_use_are_committed)
    SCENARIO(all_groups_of_processors_count)
#endif
    CHECK(!"a known scenario");
}
