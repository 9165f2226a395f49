#include "runtime/core/thread_pool.h"

namespace ingot::runtime {
namespace {

constexpr u64 kStopped = ~u64{0};
constexpr i64 kSpinDuringRunNs = 2'000'000;
constexpr i64 kSpinBetweenRunsNs = 100'000;
constexpr int kSpinsPerCheck = 64;
constexpr i64 kClaimDivisor = 4;

void relax() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
    __asm__ volatile("yield");
#endif
}

// Sequentially consistent: a worker and the caller each set a flag and then read the other's.
template <class T>
T read(const T& shared) {
    return __atomic_load_n(&shared, __ATOMIC_SEQ_CST);
}

template <class T>
void write(T& shared, T value) {
    __atomic_store_n(&shared, value, __ATOMIC_SEQ_CST);
}

}  // namespace

bool ThreadPool::start(Seat* seats, i32 count, const ingot_parallel_for& host, Denormals denormals) {
    seats_ = seats;
    count_ = count;
    host_ = host;
    denormals_ = denormals;
    noise_ = (os::now_ns() * 0x9E3779B97F4A7C15U) ^ (os::process_id() << 40U) ^ reinterpret_cast<size_t>(this);
    for (i32 index = 0; index < count; ++index) {
        Seat& seat = *new (InPlace{seats + index}) Seat;
        seat.pool = this;
        seat.thread = {.entry = [](void* own) { static_cast<Seat*>(own)->pool->serve(*static_cast<Seat*>(own)); },
                       .argument = &seat};
    }
    while (host.run == nullptr && started_ + 1 < count) {
        if (!os::start_thread(seats[started_ + 1].thread)) {
            return false;
        }
        ++started_;
    }
    return true;
}

void ThreadPool::stop() {
    write(epoch_, kStopped);
    for (; started_ > 0; --started_) {
        os::wake(seats_[started_].signal);
        os::join_thread(seats_[started_].thread);
    }
}

const Fault* ThreadPool::run(const Job& job, i32 threads) {
    threads = threads < count_ ? threads : count_;
    if (threads <= 1) {
        Fault& fault = seats_[0].fault = {};
        i64 memo = -1;
        job.function({.buffers = job.buffers,
                      .sizes = job.sizes,
                      .scratch = job.scratch,
                      .fault = &fault,
                      .memo = &memo,
                      .features = job.features,
                      .noise = noise_},
                     0, job.units);
        return fault.message != nullptr ? &fault : nullptr;
    }
    job_ = job;
    sharing_ = threads;
    for (i32 index = 0; index < threads; ++index) {
        seats_[index].next = job.units * index / threads;
        seats_[index].end = job.units * (index + 1) / threads;
        seats_[index].fault.message = nullptr;
    }
    if (host_.run != nullptr) {
        const auto task = [](void* pool, i32 index) {
            const StandardArithmetic arithmetic(static_cast<ThreadPool*>(pool)->denormals_);
            static_cast<ThreadPool*>(pool)->work(index);
        };
        host_.run(host_.context, task, this, threads);
    } else {
        run_on_workers();
    }
    for (i32 index = 0; index < threads; ++index) {
        if (seats_[index].fault.message != nullptr) {
            return &seats_[index].fault;
        }
    }
    return nullptr;
}

void ThreadPool::run_on_workers() {
    write(epoch_, epoch_ + 1);
    for (i32 index = 1; index < sharing_; ++index) {
        if (read(seats_[index].asleep) != 0 && __atomic_exchange_n(&seats_[index].asleep, 0, __ATOMIC_SEQ_CST) != 0) {
            os::wake(seats_[index].signal);
        }
    }
    work(0);
    write(epoch_, epoch_ + 1);
    for (i32 index = 1; index < count_; ++index) {
        for (u32 spins = 1; read(seats_[index].working) != 0; ++spins) {
            spins % (16 * kSpinsPerCheck) == 0 ? os::yield() : relax();
        }
    }
}

void ThreadPool::work(i32 index) {
    i64 memo = -1;
    const Task task{.buffers = job_.buffers,
                    .sizes = job_.sizes,
                    .scratch = job_.scratch + index * job_.scratch_stride,
                    .fault = &seats_[index].fault,
                    .memo = &memo,
                    .features = job_.features,
                    .noise = noise_,
                    .threads = sharing_};
    for (i32 step = 0; step < sharing_; ++step) {
        Seat& share = seats_[(index + step) % sharing_];
        // Claims shrink as a share runs out, so that there are few of them and yet all threads end together.
        for (i64 begin = __atomic_load_n(&share.next, __ATOMIC_RELAXED); begin < share.end;) {
            const i64 end = begin + 1 + (share.end - begin - 1) / kClaimDivisor;
            if (__atomic_compare_exchange_n(&share.next, &begin, end, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
                job_.function(task, begin, end);
                begin = end;
            }
        }
    }
}

void ThreadPool::serve(Seat& seat) {
    const StandardArithmetic arithmetic(denormals_);
    const auto index = static_cast<i32>(&seat - seats_);
    for (u64 epoch = await_job(seat, 0); epoch != kStopped; epoch = await_job(seat, epoch)) {
        write(seat.working, 1U);
        if (read(epoch_) == epoch && index < sharing_) {
            work(index);
        }
        __atomic_store_n(&seat.working, 0, __ATOMIC_RELEASE);
    }
}

u64 ThreadPool::await_job(Seat& seat, u64 last) {
    const auto is_new = [&](u64 epoch) { return epoch != last && epoch % 2 == 1; };
    for (i64 since = 0;;) {
        for (int spins = 0; spins < kSpinsPerCheck; ++spins) {
            if (const u64 epoch = read(epoch_); is_new(epoch)) {
                return epoch;
            }
            relax();
        }
        const i64 now = os::now_ns();
        since = since != 0 ? since : now;
        if (now - since > (read(running_) ? kSpinDuringRunNs : kSpinBetweenRunsNs)) {
            write(seat.asleep, 1U);
            if (!is_new(read(epoch_))) {
                os::wait(seat.signal);
            }
            write(seat.asleep, 0U);
            since = 0;
        }
    }
}

}  // namespace ingot::runtime
