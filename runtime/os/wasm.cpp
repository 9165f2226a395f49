// WebAssembly, whose system is the script in runtime/web. That owns the addresses of linear memory, and the workers.
#include "include/ingot/pictures.h"
#include "runtime/os/os.h"

// runtime/web knows these layouts.
static_assert(sizeof(ingot_value) == 56 && sizeof(ingot_port) == 28 && sizeof(ingot_picture) == 56);

#define INGOT_FROM_SCRIPT(name) [[clang::import_module("ingot"), clang::import_name(#name)]]

namespace ingot::os {
namespace script {

INGOT_FROM_SCRIPT(allocate) void* allocate(double bytes);
INGOT_FROM_SCRIPT(release) void release(void* pages);
INGOT_FROM_SCRIPT(start_thread) void* start_thread(void (*entry)(void*), void* argument);
INGOT_FROM_SCRIPT(join_thread) void join_thread(void* handle);
INGOT_FROM_SCRIPT(check_threads) void check_threads();
INGOT_FROM_SCRIPT(now_ms) double now_ms();
INGOT_FROM_SCRIPT(local_ms) double local_ms();

}  // namespace script

void* map_pages(u64 bytes) { return script::allocate(static_cast<double>(bytes)); }
void unmap_pages(void* pages, u64 /*bytes*/) { script::release(pages); }

// An engine takes a page from its own system when it is first touched, and has no way to give one back.
void* reserve_pages(u64 bytes) { return map_pages(bytes); }
void* reserve_small_pages(u64 bytes) { return map_pages(bytes); }
bool commit_pages(void* /*start*/, u64 /*bytes*/) { return true; }
void discard_pages(void* /*pages*/, u64 /*bytes*/) {}

bool start_thread(Thread& thread) {
    thread.handle = script::start_thread(thread.entry, thread.argument);
    return thread.handle != nullptr;
}

void join_thread(Thread& thread) { script::join_thread(thread.handle); }

// Nothing can yield. But the caller is waiting for a worker, and learns here if that has trapped.
void yield() { script::check_threads(); }

// Only workers wait, which is all that a browser allows.
void wait(Signal& signal) {
    constexpr i64 kForEver = -1;
    while (__atomic_exchange_n(signal.state, 0, __ATOMIC_ACQUIRE) == 0) {
        __builtin_wasm_memory_atomic_wait64(reinterpret_cast<i64*>(signal.state), 0, kForEver);
    }
}

void wake(Signal& signal) {
    __atomic_store_n(signal.state, 1, __ATOMIC_RELEASE);
    __builtin_wasm_memory_atomic_notify(reinterpret_cast<i32*>(signal.state), 1);
}

i64 process_id() { return 1; }
ModuleReference hold_own_module() { return {}; }

// There are no files: the weights are in the memory before any code runs.
bool own_path(Naming /*naming*/, char (& /*path*/)[kLongestPath]) { return false; }
Mapping map_file(const char* /*path*/) { return {}; }
void unmap_file(const Mapping& /*mapping*/) {}

i32 usable_cores() { return 1; }  // the script always gives a count
i64 now_ns() { return static_cast<i64>(script::now_ms() * 1e6); }
i64 local_seconds() { return static_cast<i64>(script::local_ms() / 1000); }

}  // namespace ingot::os
