#pragma once

#include "contract/task.h"
#include "runtime/arch/standard_arithmetic.h"
#include "runtime/core/memory.h"
#include "runtime/os/os.h"

namespace ingot::runtime {

/// One kernel over all its units of work.
struct Job {
    KernelFunction function = nullptr;
    void* const* buffers = nullptr;
    const i64* sizes = nullptr;
    char* scratch = nullptr;
    i64 scratch_stride = 0;  // from one thread's to the next
    i64 units = 0;
    Features features = 0;
};

/// Spreads a job over threads, the caller's among them.
///
/// Each thread starts on its own contiguous share, so that from layer to layer a core keeps the same rows in its cache.
/// One that finishes early takes from the others' shares, so a slow or sleeping worker delays nobody.
class ThreadPool {
public:
    /// One thread's state, on cache lines of its own.
    struct alignas(2 * kAlignment) Seat {
        i64 next = 0;
        i64 end = 0;
        u32 working = 0;
        u32 asleep = 0;
        Fault fault;
        os::Signal signal;
        os::Thread thread;
        ThreadPool* pool = nullptr;
    };

    /// With a host's parallel-for, starts no thread. False if one could not be started; `stop` is still due.
    bool start(Seat* seats, i32 count, const ingot_parallel_for& host, Denormals denormals);
    void stop();

    i32 thread_count() const { return count_; }

    /// Workers spin for longer while a run is under way than between runs.
    void set_running(bool running) { __atomic_store_n(&running_, running, __ATOMIC_RELAXED); }

    /// Uses at most `threads`. Returns the first fault, or null.
    const Fault* run(const Job& job, i32 threads);

private:
    void work(i32 index);
    void serve(Seat& seat);
    u64 await_job(Seat& seat, u64 last);
    void run_on_workers();

    Seat* seats_ = nullptr;
    i32 count_ = 0;
    i32 started_ = 0;
    ingot_parallel_for host_{};
    Denormals denormals_ = Denormals::kKeep;
    u64 noise_ = 0;

    alignas(2 * kAlignment) u64 epoch_ = 0;  // odd while a job may be joined
    bool running_ = false;
    i32 sharing_ = 0;
    Job job_;
};

}  // namespace ingot::runtime
