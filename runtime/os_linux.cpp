// Declared by hand and linked against stubs, with no symbol versions, so that any glibc or musl will do.
#include "runtime/os.h"

// NOLINTBEGIN(readability-identifier-naming)
#define INGOT_LIBC extern "C"
INGOT_LIBC void* mmap(void* address, unsigned long length, int protection, int flags, int file, long offset);
INGOT_LIBC int munmap(void* address, unsigned long length);
INGOT_LIBC int pthread_create(void** thread, const void* attributes, void* (*entry)(void*), void* argument);
INGOT_LIBC int pthread_join(void* thread, void** result);
INGOT_LIBC int sched_yield();
INGOT_LIBC int sched_getaffinity(int process, unsigned long size, void* mask);
INGOT_LIBC int clock_gettime(int clock, long* seconds_and_nanoseconds);
INGOT_LIBC long syscall(long number, ...);
// NOLINTEND(readability-identifier-naming)

namespace ingot::os {
namespace {

#ifdef __x86_64__
constexpr long kFutexCall = 202;
#else
constexpr long kFutexCall = 98;
#endif
constexpr long kFutexWaitPrivate = 128;
constexpr long kFutexWakePrivate = 129;

void* enter_thread(void* argument) {
    const auto* thread = static_cast<Thread*>(argument);
    thread->entry(thread->argument);
    return nullptr;
}

}  // namespace

void* map_pages(u64 bytes) {
    constexpr int kReadWrite = 0x3;
    constexpr int kPrivateAnonymous = 0x22;
    void* pages = mmap(nullptr, bytes, kReadWrite, kPrivateAnonymous, -1, 0);
    return reinterpret_cast<i64>(pages) == -1 ? nullptr : pages;
}

void unmap_pages(void* pages, u64 bytes) { munmap(pages, bytes); }

bool start_thread(Thread& thread) { return pthread_create(&thread.handle, nullptr, enter_thread, &thread) == 0; }

void join_thread(Thread& thread) { pthread_join(thread.handle, nullptr); }

void yield() { sched_yield(); }

// The futex is the low half of the first word; every target is little-endian.
void wait(Signal& signal) {
    while (__atomic_exchange_n(signal.state, 0, __ATOMIC_ACQUIRE) == 0) {
        syscall(kFutexCall, signal.state, kFutexWaitPrivate, 0L, nullptr);
    }
}

void wake(Signal& signal) {
    __atomic_store_n(signal.state, 1, __ATOMIC_RELEASE);
    syscall(kFutexCall, signal.state, kFutexWakePrivate, 1L);
}

i32 usable_cores() {
    u64 mask[64] = {};
    i32 count = 0;
    if (sched_getaffinity(0, sizeof(mask), mask) == 0) {
        for (const u64 word : mask) {
            count += __builtin_popcountll(word);
        }
    }
    return count > 0 ? count : 1;
}

i64 now_ns() {
    constexpr int kMonotonic = 1;
    long time[2] = {};
    clock_gettime(kMonotonic, time);
    return time[0] * 1'000'000'000 + time[1];
}

}  // namespace ingot::os
