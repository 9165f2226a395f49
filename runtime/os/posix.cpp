// What Linux, Android and Apple's systems do alike.
#include "runtime/os/libc.h"
#include "runtime/os/os.h"

namespace ingot::os {
namespace {

constexpr int kReadable = 0x1;
constexpr int kWritable = 0x2;

void* enter_thread(void* argument) {
    const auto* thread = static_cast<Thread*>(argument);
    thread->entry(thread->argument);
    return nullptr;
}

void* null_if_failed(void* mapped) { return reinterpret_cast<long>(mapped) == -1 ? nullptr : mapped; }

// Linux takes the advice if it can.
void* map_with_advice(u64 bytes, [[maybe_unused]] bool wants_huge_pages) {
    void* pages = null_if_failed(mmap(nullptr, bytes, kReadable | kWritable, kPrivateAnonymous, -1, 0));
#ifdef __linux__
    constexpr int kUseHugePages = 14;
    constexpr int kAvoidHugePages = 15;
    constexpr u64 kWorthHugePages = 4 << 20;
    if (pages != nullptr && bytes >= kWorthHugePages) {
        madvise(pages, bytes, wants_huge_pages ? kUseHugePages : kAvoidHugePages);
    }
#endif
    return pages;
}

}  // namespace

// Huge pages spare large tensors their misses in the address cache.
void* map_pages(u64 bytes) { return map_with_advice(bytes, true); }

void unmap_pages(void* pages, u64 bytes) { munmap(pages, bytes); }

// A page costs nothing until it is touched.
void* reserve_pages(u64 bytes) { return map_pages(bytes); }
void* reserve_small_pages(u64 bytes) { return map_with_advice(bytes, false); }
bool commit_pages(void* /*start*/, u64 /*bytes*/) { return true; }

void discard_pages(void* pages, u64 bytes) {
#ifdef __APPLE__
    constexpr int kFixed = 0x10;  // after mere advice, macOS goes on counting them as the process's
    if (mmap(pages, bytes, kReadable | kWritable, kPrivateAnonymous | kFixed, -1, 0) == pages) {
        return;
    }
#endif
    constexpr int kNotNeeded = 4;
    madvise(pages, bytes, kNotNeeded);
}

// A worker inherits a mask that blocks all but its own faults, so the host's signals reach the host's threads.
bool start_thread(Thread& thread) {
#ifdef __ANDROID__
    constexpr u64 kLibcSignals = u64{0x1FF} << 32U;  // 33 to 41 serve backtraces and profilers
#else
    constexpr u64 kLibcSignals = u64{7} << 31U;  // 32 to 34 serve setuid and the like, in glibc and musl
#endif
    u64 blocked[16] = {~kLibcSignals};
    u64 before[16] = {};
    for (const int number : kFaultSignals) {
        blocked[0] &= ~(u64{1} << (number - 1));
    }
    pthread_sigmask(kSetMask, blocked, before);
    const bool started = pthread_create(&thread.handle, nullptr, enter_thread, &thread) == 0;
    pthread_sigmask(kSetMask, before, nullptr);
    return started;
}

void join_thread(Thread& thread) { pthread_join(thread.handle, nullptr); }

void yield() { sched_yield(); }

i64 process_id() { return getpid(); }

ModuleReference hold_own_module() {
    const char* name = own_name();
    if (void* handle = name != nullptr ? dlopen(name, kLazyIfLoaded) : nullptr) {
        return {.release = __builtin_bit_cast(void (*)(void*), &dlclose), .handle = handle};
    }
    dlerror();  // or the host would take this failure for its own
    return {};
}

Mapping map_file(const char* path) {
    constexpr int kFromEnd = 2;
    constexpr int kPrivate = 0x2;
    const int file = open(path, kReadOnlyCloseOnExec);
    if (file < 0) {
        return {};
    }
    const i64 bytes = lseek(file, 0, kFromEnd);
    const void* data =
        bytes <= __PTRDIFF_MAX__ ? null_if_failed(mmap(nullptr, bytes, kReadable, kPrivate, file, 0)) : nullptr;
    close(file);
    return {.data = static_cast<const char*>(data), .bytes = bytes};
}

void unmap_file(const Mapping& mapping) { munmap(mapping.data, mapping.bytes); }

i64 now_ns() {
    long time[2] = {};
    clock_gettime(kMonotonicClock, time);
    return i64{time[0]} * 1'000'000'000 + time[1];
}

i64 local_seconds() {
    constexpr int kWallClock = 0;
    long time[2] = {};
    struct {
        int calendar[9];
        long seconds_east;
        const char* zone;
    } local = {};
    return clock_gettime(kWallClock, time) == 0 && localtime_r(time, &local) != nullptr
               ? i64{time[0]} + local.seconds_east
               : -1;
}

}  // namespace ingot::os
