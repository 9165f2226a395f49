/* What the test programs need of Linux and Windows, under one set of names. */
#ifndef HOST_SYSTEM_H
#define HOST_SYSTEM_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ingot/abi.h"

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), _Exit(1)))

/* In `main`: runs the function if the first argument names it. */
#define SCENARIO(name)                      \
    if (strcmp(arguments[1], #name) == 0) { \
        name();                             \
        return 0;                           \
    }

#ifdef _WIN32
#include <windows.h>
/* after windows.h */
#include <tlhelp32.h>

static inline void* load(const char* path) { return LoadLibraryA(path); }
static inline void* find(void* library, const char* name) { return (void*)GetProcAddress(library, name); }
static inline void unload(void* library) { FreeLibrary(library); }
static inline int is_loaded(const char* path) { return GetModuleHandleA(path) != NULL; }
static inline void sleep_ms(int ms) { Sleep(ms); }
static inline void keep_to_one_core(void) {
    DWORD_PTR process, system;
    GetProcessAffinityMask(GetCurrentProcess(), &process, &system);
    CHECK(SetProcessAffinityMask(GetCurrentProcess(), process & -process));
}

static inline double processor_ms(void) {
    FILETIME created, ended, kernel, user;
    GetProcessTimes(GetCurrentProcess(), &created, &ended, &kernel, &user);
    return (kernel.dwLowDateTime + user.dwLowDateTime) / 1e4;
}

static inline int thread_count(void) {
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 entry = {.dwSize = sizeof(entry)};
    int count = 0;
    for (BOOL more = Thread32First(snapshot, &entry); more; more = Thread32Next(snapshot, &entry)) {
        count += entry.th32OwnerProcessID == GetCurrentProcessId();
    }
    CloseHandle(snapshot);
    return count;
}

static inline long long mapped_kib(void) {
    MEMORY_BASIC_INFORMATION region;
    long long bytes = 0;
    for (char* at = NULL; VirtualQuery(at, &region, sizeof(region)) != 0; at += region.RegionSize) {
        bytes += region.State == MEM_COMMIT ? region.RegionSize : 0;
    }
    return bytes / 1024;
}

static inline long long resident_kib(void) { return mapped_kib(); } /* what Windows charges for */

/* In 32 bits the function's convention differs, which a thread's end does not mind. */
static inline void start_thread(void* (*function)(void*), void* argument) {
    CHECK(CloseHandle(CreateThread(NULL, 0, (LPTHREAD_START_ROUTINE)(void*)function, argument, 0, NULL)));
}

static inline void call_on_stack(size_t bytes, void* (*function)(void*), void* argument) {
    const LPTHREAD_START_ROUTINE start = (LPTHREAD_START_ROUTINE)(void*)function;
    HANDLE thread = CreateThread(NULL, bytes, start, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    CHECK(thread != NULL && WaitForSingleObject(thread, INFINITE) == WAIT_OBJECT_0);
    CloseHandle(thread);
}

#else
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

static inline void* load(const char* path) { return dlopen(path, RTLD_NOW | RTLD_GLOBAL); }
static inline void* find(void* library, const char* name) { return dlsym(library, name); }
static inline void unload(void* library) { dlclose(library); }
static inline int is_loaded(const char* path) {
    void* library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    return library != NULL && dlclose(library) == 0;
}
static inline void sleep_ms(int ms) { usleep(1000 * ms); }
static inline double processor_ms(void) { return 1e3 * clock() / CLOCKS_PER_SEC; }
static inline void keep_to_one_core(void) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    CHECK(sched_setaffinity(0, sizeof(cores), &cores) == 0);
}

static inline long long status_field(const char* format) {
    FILE* status = fopen("/proc/self/status", "r");
    char line[256];
    long long number = -1;
    while (fgets(line, sizeof(line), status) != NULL && sscanf(line, format, &number) != 1) {
    }
    fclose(status);
    return number;
}
static inline int thread_count(void) { return (int)status_field("Threads: %lld"); }
static inline long long mapped_kib(void) { return status_field("VmSize: %lld"); }
static inline long long resident_kib(void) { return status_field("VmRSS: %lld"); }

static inline void start_thread(void* (*function)(void*), void* argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0 && pthread_detach(thread) == 0);
}

static inline void call_on_stack(size_t bytes, void* (*function)(void*), void* argument) {
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, bytes) == 0);
    CHECK(pthread_create(&thread, &attributes, function, argument) == 0 && pthread_join(thread, NULL) == 0);
}
#endif

static inline const ingot_library_info* directory_of(void* library) {
    CHECK(library != NULL);
    return ((const ingot_library_info* (*)(uint32_t))find(library, "ingot_library"))(INGOT_ABI_VERSION);
}

#endif
