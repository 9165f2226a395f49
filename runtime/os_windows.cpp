// Declared by hand and linked against an import library that Ingot makes. Everything here is in kernel32.
#include "runtime/os.h"

using ingot::i64;
using ingot::u32;
using ingot::u64;

// NOLINTBEGIN(readability-identifier-naming)
#define INGOT_KERNEL32 extern "C" __declspec(dllimport)
INGOT_KERNEL32 void* VirtualAlloc(void* address, u64 size, u32 type, u32 protection);
INGOT_KERNEL32 int VirtualFree(void* address, u64 size, u32 type);
INGOT_KERNEL32 void* CreateThread(void* security, u64 stack, u32 (*entry)(void*), void* argument, u32 flags, u32* id);
INGOT_KERNEL32 u32 WaitForSingleObject(void* handle, u32 milliseconds);
INGOT_KERNEL32 int CloseHandle(void* handle);
INGOT_KERNEL32 int SwitchToThread();
INGOT_KERNEL32 void AcquireSRWLockExclusive(void* lock);
INGOT_KERNEL32 void ReleaseSRWLockExclusive(void* lock);
INGOT_KERNEL32 int SleepConditionVariableSRW(void* condition, void* lock, u32 milliseconds, u32 flags);
INGOT_KERNEL32 void WakeConditionVariable(void* condition);
INGOT_KERNEL32 void* GetCurrentProcess();
INGOT_KERNEL32 int GetProcessAffinityMask(void* process, u64* process_mask, u64* system_mask);
INGOT_KERNEL32 int QueryPerformanceCounter(i64* count);
INGOT_KERNEL32 int QueryPerformanceFrequency(i64* frequency);
// NOLINTEND(readability-identifier-naming)

namespace ingot::os {
namespace {

constexpr u32 kForever = 0xFFFFFFFF;

// The words of a Signal.
constexpr int kLock = 0;
constexpr int kCondition = 1;
constexpr int kRaised = 2;

u32 enter_thread(void* argument) {
    const auto* thread = static_cast<Thread*>(argument);
    thread->entry(thread->argument);
    return 0;
}

}  // namespace

void* map_pages(u64 bytes) {
    constexpr u32 kReserveAndCommit = 0x3000;
    constexpr u32 kReadWrite = 0x4;
    return VirtualAlloc(nullptr, bytes, kReserveAndCommit, kReadWrite);
}

void unmap_pages(void* pages, u64 /*bytes*/) {
    constexpr u32 kRelease = 0x8000;
    VirtualFree(pages, 0, kRelease);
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

i32 usable_cores() {
    u64 process = 0;
    u64 system = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &process, &system);
    return process != 0 ? __builtin_popcountll(process) : 1;
}

i64 now_ns() {
    constexpr i64 kSecond = 1'000'000'000;
    i64 count = 0;
    i64 frequency = 1;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return count / frequency * kSecond + count % frequency * kSecond / frequency;
}

}  // namespace ingot::os
