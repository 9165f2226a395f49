// The C library's functions that Linux, Android and Apple's systems share, declared by hand.
//
// They are linked against stubs, which the compiler makes from the target's row in src/machine/target.cpp. The
// references carry no symbol version, so any glibc, musl or bionic will do.
#pragma once

#include "runtime/freestanding/text.h"
#include "runtime/os/os.h"

#define INGOT_LIBC extern "C"

// In 32 bits, glibc and musl agree on the width of an offset only under these names.
#if __SIZEOF_POINTER__ == 4
#define INGOT_WIDE_OFFSET(name) __asm__(#name "64")
#else
#define INGOT_WIDE_OFFSET(name)
#endif

// NOLINTBEGIN(readability-identifier-naming)
INGOT_LIBC void* mmap(void* address, unsigned long length, int protection, int flags, int file, ingot::i64 offset)
    INGOT_WIDE_OFFSET(mmap);
INGOT_LIBC int munmap(const void* address, unsigned long length);
INGOT_LIBC int madvise(void* address, unsigned long length, int advice);
INGOT_LIBC int open(const char* path, int flags, ...);
INGOT_LIBC long read(int file, void* buffer, unsigned long count);
INGOT_LIBC ingot::i64 lseek(int file, ingot::i64 offset, int origin) INGOT_WIDE_OFFSET(lseek);
INGOT_LIBC int close(int file);
INGOT_LIBC int pthread_create(void** thread, const void* attributes, void* (*entry)(void*), void* argument);
INGOT_LIBC int pthread_join(void* thread, void** result);
INGOT_LIBC int pthread_sigmask(int how, const void* mask, void* old_mask);
INGOT_LIBC int sched_yield();
INGOT_LIBC int getpid();
INGOT_LIBC int clock_gettime(int clock, long* seconds_and_nanoseconds);
INGOT_LIBC void* localtime_r(const long* seconds, void* fields);
INGOT_LIBC int dladdr(const void* address, const char* (*file_name_and_more)[4]);
INGOT_LIBC void* dlopen(const char* path, int flags);
INGOT_LIBC int dlclose(void* handle);
INGOT_LIBC char* dlerror();
// NOLINTEND(readability-identifier-naming)

namespace ingot::os {

#ifdef __APPLE__
constexpr int kPrivateAnonymous = 0x1002;
constexpr int kReadOnlyCloseOnExec = 0x1000000;
constexpr int kLazyIfLoaded = 0x11;
constexpr int kMonotonicClock = 8;  // CLOCK_UPTIME_RAW, the one finer than a microsecond
constexpr int kSetMask = 3;
constexpr int kFaultSignals[] = {4, 5, 8, 10, 11, 12, 27};  // ILL, TRAP, FPE, BUS, SEGV, SYS, PROF
#else
constexpr int kPrivateAnonymous = 0x22;
constexpr int kReadOnlyCloseOnExec = 0x80000;
constexpr int kLazyIfLoaded = 0x5;
constexpr int kMonotonicClock = 1;
constexpr int kSetMask = 2;
constexpr int kFaultSignals[] = {4, 5, 8, 7, 11, 31, 27};
#endif

/// The name that this code's file was loaded by, or null.
inline const char* own_name() {
    const char* found[4] = {};
    return dladdr(reinterpret_cast<const void*>(&own_name), &found) != 0 ? found[0] : nullptr;
}

inline bool copy_own_name(char (&path)[kLongestPath]) {
    const char* name = own_name();
    runtime::TextWriter(path, kLongestPath) << (name != nullptr ? name : "");
    return name != nullptr;
}

}  // namespace ingot::os
