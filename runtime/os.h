// All that a library asks of the operating system. One os_*.cpp file implements it for each.
#pragma once

#include "kernels/base.h"

namespace ingot::os {

/// Zeroed pages, or null. A page costs nothing until it is touched.
void* map_pages(u64 bytes);
void unmap_pages(void* pages, u64 bytes);
/// Gives back the memory of pages that will never be touched again, and keeps their addresses taken.
void discard_pages(void* pages, u64 bytes);

struct Thread {
    void (*entry)(void* argument) = nullptr;
    void* argument = nullptr;
    void* handle = nullptr;
};

/// `thread` must stay where it is until it is joined.
bool start_thread(Thread& thread);
void join_thread(Thread& thread);
void yield();

/// Lets one thread sleep until another wakes it. A wake that comes first is remembered. Starts as all zeros.
struct Signal {
    u64 state[4] = {};
};

void wait(Signal& signal);
void wake(Signal& signal);

/// Differs in the child of a fork, which has none of its parent's threads.
i64 process_id();

/// A reference that keeps this library loaded. Both fields are null where none can be had, as in an executable.
struct ModuleReference {
    void (*release)(void* handle) = nullptr;  // the system's own function, so it may unload the code that calls it
    void* handle = nullptr;
};

ModuleReference hold_own_module();

constexpr u64 kLongestPath = 4096;

/// The file that this code was loaded from, in UTF-8.
bool own_path(char (&path)[kLongestPath]);

struct Mapping {
    const char* data = nullptr;
    i64 bytes = 0;
};

/// The whole file, read-only. Empty if that fails.
Mapping map_file(const char* path);
void unmap_file(const Mapping& mapping);

/// How many threads of this process can run at once.
i32 usable_cores();
i64 now_ns();

/// Defined only on Arm, where a program cannot ask the processor itself.
bool has_arm_dot_product();

}  // namespace ingot::os
