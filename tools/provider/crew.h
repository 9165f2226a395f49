// Running a model on the host's threads.
//
// A model has hundreds of parallel steps of a few microseconds, and the host's pool takes about that long to start one.
// So the pool is asked only once for each run. One of the threads that come runs the model, and the others wait, each
// at its own seat, for the steps that it hands out. Nobody waits for a thread that has not come: the pool may be
// smaller than the crew, or busy with another run.
#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "include/ingot/abi.h"
#include "support/basics.h"

namespace ingot::provider {

class Crew {
public:
    /// Calls `task(argument, k)` for each `k` below `count`, on any threads, and returns when all have.
    using Pool = std::function<void(void (*task)(void*, std::size_t), void* argument, std::size_t count)>;

    /// For an instance's setting "parallel_for". It works only inside `run`.
    ingot_parallel_for parallel_for() { return {.run = share, .context = this}; }

    /// Calls `work`, which must not throw, while up to `size` of the pool's threads stand by, its own among them.
    void run(const Pool& pool, i32 size, const std::function<void()>& work);

private:
    enum class State : u8 { kIdle, kOffered, kTaken, kDismissed };

    struct alignas(128) Seat {
        std::atomic<State> state = State::kIdle;
        void (*task)(void*, i32) = nullptr;
        void* argument = nullptr;
    };

    static void arrive(void* self, std::size_t index);
    static void share(void* self, void (*task)(void*, i32), void* argument, i32 count);
    static bool take(Seat& seat, i32 index);

    std::vector<Seat> seats_;  // the first is the leader's
    const std::function<void()>* work_ = nullptr;
    std::thread::id caller_;
    std::atomic<i32> helpers_ = 0;
    std::atomic<bool> has_leader_ = false;
};

}  // namespace ingot::provider
