// Declared by hand and linked against an import library that Ingot makes. Everything here is in kernel32.
#include <stddef.h>

#include "runtime/os/os.h"

using ingot::i64;
using ingot::u32;
using ingot::u64;

// NOLINTBEGIN(readability-identifier-naming)
#define INGOT_KERNEL32 extern "C" __declspec(dllimport)
INGOT_KERNEL32 void* __stdcall VirtualAlloc(void* address, size_t size, u32 type, u32 protection);
INGOT_KERNEL32 int __stdcall IsProcessorFeaturePresent(u32 feature);
INGOT_KERNEL32 int __stdcall VirtualFree(void* address, size_t size, u32 type);
INGOT_KERNEL32 void* __stdcall CreateThread(void* security, size_t stack, u32(__stdcall* entry)(void*), void* argument,
                                            u32 flags, u32* id);
INGOT_KERNEL32 u32 __stdcall WaitForSingleObject(void* handle, u32 milliseconds);
INGOT_KERNEL32 int __stdcall CloseHandle(void* handle);
INGOT_KERNEL32 int __stdcall SwitchToThread();
INGOT_KERNEL32 void __stdcall AcquireSRWLockExclusive(void* lock);
INGOT_KERNEL32 void __stdcall ReleaseSRWLockExclusive(void* lock);
INGOT_KERNEL32 int __stdcall SleepConditionVariableSRW(void* condition, void* lock, u32 milliseconds, u32 flags);
INGOT_KERNEL32 void __stdcall WakeConditionVariable(void* condition);
INGOT_KERNEL32 void* __stdcall GetCurrentProcess();
INGOT_KERNEL32 int __stdcall GetProcessAffinityMask(void* process, size_t* process_mask, size_t* system_mask);
INGOT_KERNEL32 int __stdcall GetProcessGroupAffinity(void* process, unsigned short* count, unsigned short* groups);
INGOT_KERNEL32 u32 __stdcall GetActiveProcessorCount(unsigned short group);
INGOT_KERNEL32 int __stdcall GetModuleHandleExW(u32 flags, const void* name_or_address, void** module);
INGOT_KERNEL32 void* __stdcall GetProcAddress(void* module, const char* name);
INGOT_KERNEL32 int __stdcall FreeLibrary(void* module);
INGOT_KERNEL32 u32 __stdcall GetModuleFileNameW(void* module, char16_t* path, u32 capacity);
INGOT_KERNEL32 int __stdcall MultiByteToWideChar(u32 page, u32 flags, const char* text, int length, char16_t* out,
                                                 int capacity);
INGOT_KERNEL32 int __stdcall WideCharToMultiByte(u32 page, u32 flags, const char16_t* text, int length, char* out,
                                                 int capacity, const char* substitute, int* substituted);
INGOT_KERNEL32 void* __stdcall CreateFileW(const char16_t* path, u32 access, u32 sharing, void* security,
                                           u32 disposition, u32 flags, void* model);
INGOT_KERNEL32 int __stdcall GetFileSizeEx(void* file, i64* size);
INGOT_KERNEL32 void* __stdcall CreateFileMappingW(void* file, void* security, u32 protection, u32 size_high,
                                                  u32 size_low, const char16_t* name);
INGOT_KERNEL32 void* __stdcall MapViewOfFile(void* mapping, u32 access, u32 offset_high, u32 offset_low, size_t size);
INGOT_KERNEL32 int __stdcall UnmapViewOfFile(const void* address);
INGOT_KERNEL32 int __stdcall QueryPerformanceCounter(i64* count);
INGOT_KERNEL32 int __stdcall QueryPerformanceFrequency(i64* frequency);
INGOT_KERNEL32 void __stdcall GetSystemTimeAsFileTime(i64* ticks);
INGOT_KERNEL32 int __stdcall FileTimeToLocalFileTime(const i64* ticks, i64* local_ticks);
// NOLINTEND(readability-identifier-naming)

namespace ingot::os {
namespace {

constexpr u32 kForever = 0xFFFFFFFF;
constexpr u32 kUtf8 = 65001;
constexpr u32 kCommit = 0x1000;
constexpr u32 kReserve = 0x2000;
constexpr u32 kReadWrite = 0x4;
constexpr u32 kSameReferenceCount = 0x2;

// The words of a Signal.
constexpr int kLock = 0;
constexpr int kCondition = 1;
constexpr int kRaised = 2;

u32 __stdcall enter_thread(void* argument) {
    const auto* thread = static_cast<Thread*>(argument);
    thread->entry(thread->argument);
    return 0;
}

void* own_module(bool add_reference) {
    constexpr u32 kFromAddress = 0x4;
    void* module = nullptr;
    GetModuleHandleExW(kFromAddress | (add_reference ? 0 : kSameReferenceCount), &kForever, &module);
    return module;
}

#ifdef __i386__
// FreeLibrary takes its argument off the stack, as a caller of NAME_destroy will too. So it gets a copy.
[[gnu::naked]] void free_library(void* /*module*/) {
    __asm__("popl %eax\n pushl (%esp)\n pushl %eax\n jmp *\"__imp__FreeLibrary@4\"");
}
auto library_release() { return &free_library; }
#else
auto library_release() { return __builtin_bit_cast(void (*)(void*), &FreeLibrary); }
#endif

}  // namespace

void* map_pages(u64 bytes) { return VirtualAlloc(nullptr, bytes, kReserve | kCommit, kReadWrite); }
void* reserve_pages(u64 bytes) { return VirtualAlloc(nullptr, bytes, kReserve, kReadWrite); }
void* reserve_small_pages(u64 bytes) { return reserve_pages(bytes); }
bool commit_pages(void* start, u64 bytes) { return VirtualAlloc(start, bytes, kCommit, kReadWrite) != nullptr; }

void unmap_pages(void* pages, u64 /*bytes*/) {
    constexpr u32 kRelease = 0x8000;
    VirtualFree(pages, 0, kRelease);
}

void discard_pages(void* pages, u64 bytes) {
    constexpr u32 kDecommit = 0x4000;
    VirtualFree(pages, bytes, kDecommit);
}

bool start_thread(Thread& thread) {
    thread.handle = CreateThread(nullptr, 0, enter_thread, &thread, 0, nullptr);
    return thread.handle != nullptr;
}

void join_thread(Thread& thread) {
    WaitForSingleObject(thread.handle, kForever);
    CloseHandle(thread.handle);
}

void yield() { SwitchToThread(); }

void wait(Signal& signal) {
    AcquireSRWLockExclusive(&signal.state[kLock]);
    while (signal.state[kRaised] == 0) {
        SleepConditionVariableSRW(&signal.state[kCondition], &signal.state[kLock], kForever, 0);
    }
    signal.state[kRaised] = 0;
    ReleaseSRWLockExclusive(&signal.state[kLock]);
}

void wake(Signal& signal) {
    AcquireSRWLockExclusive(&signal.state[kLock]);
    signal.state[kRaised] = 1;
    ReleaseSRWLockExclusive(&signal.state[kLock]);
    WakeConditionVariable(&signal.state[kCondition]);
}

i64 process_id() { return 0; }

ModuleReference hold_own_module() {
    void* module = own_module(true);
    return {.release = module != nullptr ? library_release() : nullptr, .handle = module};
}

bool own_path(Naming naming, char (&path)[kLongestPath]) {
    char16_t wide[kLongestPath];
    const u32 length = GetModuleFileNameW(own_module(false), wide, kLongestPath);
    return naming == Naming::kAsGiven && length > 0 && length < kLongestPath &&
           WideCharToMultiByte(kUtf8, 0, wide, -1, path, kLongestPath, nullptr, nullptr) > 0;
}

Mapping map_file(const char* path) {
    constexpr u32 kGenericRead = 0x80000000;
    constexpr u32 kShareReadAndDelete = 0x5;
    constexpr u32 kOpenExisting = 3;
    constexpr u32 kReadOnlyPages = 0x2;
    constexpr u32 kMapForReading = 0x4;
    char16_t wide[kLongestPath];
    if (MultiByteToWideChar(kUtf8, 0, path, -1, wide, kLongestPath) == 0) {
        return {};
    }
    void* file = CreateFileW(wide, kGenericRead, kShareReadAndDelete, nullptr, kOpenExisting, 0, nullptr);
    if (reinterpret_cast<__INTPTR_TYPE__>(file) == -1) {
        return {};
    }
    Mapping mapping;
    if (void* section = CreateFileMappingW(file, nullptr, kReadOnlyPages, 0, 0, nullptr)) {
        mapping.data = static_cast<const char*>(MapViewOfFile(section, kMapForReading, 0, 0, 0));
        GetFileSizeEx(file, &mapping.bytes);
        CloseHandle(section);
    }
    CloseHandle(file);
    return mapping;
}

void unmap_file(const Mapping& mapping) { UnmapViewOfFile(mapping.data); }

i32 usable_cores() {
    constexpr unsigned short kAllGroups = 0xFFFF;
    size_t process = 0;
    size_t system = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &process, &system);
    // The masks tell of one group of at most 64 processors. Since Windows 11 a process that has all of its own group
    // has the others too, and then its groups do not fit in a list of one. Before that its mask would be zero.
    unsigned short group = 0;
    unsigned short capacity = 1;
    const bool spans_groups = process == system && GetProcessGroupAffinity(GetCurrentProcess(), &capacity, &group) == 0;
    return process == 0 || spans_groups ? static_cast<i32>(GetActiveProcessorCount(kAllGroups))
                                        : __builtin_popcountll(process);
}

i64 now_ns() {
    constexpr i64 kSecond = 1'000'000'000;
    i64 count = 0;
    i64 frequency = 1;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return count / frequency * kSecond + count % frequency * kSecond / frequency;
}

i64 local_seconds() {
    constexpr i64 kTicksInSecond = 10'000'000;
    constexpr i64 kFrom1601To1970 = 11'644'473'600;
    i64 ticks = 0;
    i64 local_ticks = 0;
    GetSystemTimeAsFileTime(&ticks);
    return FileTimeToLocalFileTime(&ticks, &local_ticks) != 0 ? local_ticks / kTicksInSecond - kFrom1601To1970 : -1;
}

#ifdef __aarch64__
Features arm_features() {
    constexpr u32 kArmDotProduct = 43;
    constexpr u32 kArmByteMatrixWithSve = 57;  // which came before the next
    constexpr u32 kArmByteMatrix = 66;
    constexpr u32 kArmBfloats = 68;
    const auto has = [](u32 feature) { return IsProcessorFeaturePresent(feature) != 0; };
    return (has(kArmDotProduct) ? kDotProduct : 0) | (has(kArmBfloats) ? kBfloatDotProduct : 0) |
           (has(kArmByteMatrix) || has(kArmByteMatrixWithSve) ? kByteMatrix : 0);
}
#elif defined(__x86_64__)
// Windows 10 has neither that function nor the registers.
bool grants_matrix_unit() {
    constexpr u64 kTileData = u64{1} << 18U;
    void* kernel = nullptr;
    GetModuleHandleExW(kSameReferenceCount, u"kernel32.dll", &kernel);
    const auto enable = reinterpret_cast<int (*)(u64)>(GetProcAddress(kernel, "EnableProcessOptionalXStateFeatures"));
    return enable != nullptr && enable(kTileData) != 0;
}
#endif

}  // namespace ingot::os
