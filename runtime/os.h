// All that a library asks of the operating system. One os_*.cpp file implements it for each.
#pragma once

#include "kernels/base.h"

namespace ingot::os {

/// Zeroed pages, or null. A page costs nothing until it is touched.
void* map_pages(u64 bytes);
void unmap_pages(void* pages, u64 bytes);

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

/// How many threads of this process can run at once.
i32 usable_cores();
i64 now_ns();

}  // namespace ingot::os
