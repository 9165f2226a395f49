// All that a library asks of the operating system. One os_*.cpp file implements it for each.
#pragma once

#include "contract/task.h"

namespace ingot::os {

/// Zeroed pages, or null.
void* map_pages(u64 bytes);
/// The same, but they cost only their addresses, and may be touched only after `commit_pages`.
void* reserve_pages(u64 bytes);
/// The same for memory that fills slowly, where a huge page would be mostly waste.
void* reserve_small_pages(u64 bytes);
void unmap_pages(void* pages, u64 bytes);
/// For every page that the range touches; those that are committed already keep their content. False without memory.
bool commit_pages(void* start, u64 bytes);
/// Gives back their memory, and leaves them reserved.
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

/// A file's name as the loader was given it may be a link, or relative to a folder that the process has left since.
enum class Naming : u8 { kAsGiven, kResolved };

/// The file that this code was loaded from, in UTF-8. False if the system does not tell that name.
bool own_path(Naming naming, char (&path)[kLongestPath]);

struct Mapping {
    const char* data = nullptr;
    i64 bytes = 0;
};

/// The whole file, read-only. Empty if that fails.
Mapping map_file(const char* path);
void unmap_file(const Mapping& mapping);

/// How many threads of this process can run at once.
i32 usable_cores();
/// The same without the little cores that an Arm chip may have.
#if (defined(__aarch64__) || defined(__arm__)) && !defined(_WIN32)
i32 fast_cores();
#else
inline i32 fast_cores() { return usable_cores(); }
#endif
i64 now_ns();
/// The local date and time, as seconds since 1970 began. Negative if that is not known.
i64 local_seconds();

/// Defined only on Arm, where a program cannot ask the processor itself.
Features arm_features();

/// Defined only on x64. Asks for AMX's registers, which every thread of the process may then use.
bool grants_matrix_unit();

}  // namespace ingot::os
