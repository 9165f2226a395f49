#include "tools/provider/crew.h"

namespace ingot::provider {
namespace {

constexpr u32 kSpinsPerYield = 1024;

template <class Condition>
void spin_until(Condition is_done) {
    for (u32 spins = 1; !is_done(); ++spins) {
        if (spins % kSpinsPerYield == 0) {
            std::this_thread::yield();
        }
#ifdef __x86_64__
        __builtin_ia32_pause();
#else
        __asm__ volatile("yield");
#endif
    }
}

}  // namespace

void Crew::run(const Pool& pool, i32 size, const std::function<void()>& work) {
    if (length(seats_) != size) {
        seats_ = std::vector<Seat>(size);
    }
    for (Seat& seat : seats_) {
        seat.state = State::kIdle;
    }
    work_ = &work;
    caller_ = std::this_thread::get_id();
    helpers_ = 0;
    has_leader_ = false;
    pool(arrive, this, seats_.size());
}

// The caller leads, so that a core keeps its share of the weights from run to run. If the pool's own threads take every
// task, the last of them does.
void Crew::arrive(void* self, std::size_t /*index*/) {
    Crew& crew = *static_cast<Crew*>(self);
    const i32 index = std::this_thread::get_id() == crew.caller_ ? 0 : ++crew.helpers_;
    if (index > 0 && index < length(crew.seats_)) {
        Seat& seat = crew.seats_[index];
        spin_until([&] { return !take(seat, index) && seat.state.load() == State::kDismissed; });
    } else if (!crew.has_leader_.exchange(true)) {
        (*crew.work_)();
        for (Seat& seat : crew.seats_) {
            seat.state = State::kDismissed;
        }
    }
}

bool Crew::take(Seat& seat, i32 index) {
    State offered = State::kOffered;
    if (seat.state.load() != offered || !seat.state.compare_exchange_strong(offered, State::kTaken)) {
        return false;
    }
    seat.task(seat.argument, index);
    seat.state.store(State::kIdle, std::memory_order_release);
    return true;
}

void Crew::share(void* self, void (*task)(void*, i32), void* argument, i32 count) {
    std::vector<Seat>& seats = static_cast<Crew*>(self)->seats_;
    for (i32 index = 1; index < count; ++index) {
        seats[index].task = task;
        seats[index].argument = argument;
        seats[index].state.store(State::kOffered, std::memory_order_release);
    }
    task(argument, 0);
    for (i32 index = 1; index < count; ++index) {
        take(seats[index], index);
        spin_until([&] { return seats[index].state.load() == State::kIdle; });
    }
}

}  // namespace ingot::provider
