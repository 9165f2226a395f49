// Random numbers, not fit for secrets. A library has no state to keep, so each use starts a generator of its own.
#pragma once

#include "kernels/task.h"

namespace ingot::INGOT_ISA {

/// MT19937, which gives for a seed what NumPy's `RandomState` and so the reference evaluator of ONNX give.
class MersenneTwister {
public:
    explicit MersenneTwister(u32 seed) {
        state_[0] = seed;
        for (u32 position = 1; position < kWords; ++position) {
            state_[position] = (1812433253U * (state_[position - 1] ^ (state_[position - 1] >> 30U))) + position;
        }
    }

    u32 next() {
        const u32 following = (position_ + 1) % kWords;
        const u32 joined = (state_[position_] & 0x80000000U) | (state_[following] & 0x7FFFFFFFU);
        u32 word = state_[(position_ + kMiddle) % kWords] ^ (joined >> 1U) ^ ((joined & 1U) * 0x9908B0DFU);
        state_[position_] = word;
        position_ = following;
        word ^= word >> 11U;
        word ^= (word << 7U) & 0x9D2C5680U;
        word ^= (word << 15U) & 0xEFC60000U;
        return word ^ (word >> 18U);
    }

private:
    static constexpr u32 kWords = 624;
    static constexpr u32 kMiddle = 397;

    u32 state_[kWords];
    u32 position_ = 0;
};

/// A seed that differs from call to call, taken from the processor's clock.
inline u32 fresh_seed(u32 salt) {
#ifdef __aarch64__
    u64 ticks = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#else
    const u64 ticks = __builtin_ia32_rdtsc();
#endif
    return static_cast<u32>(((ticks + (u64{salt} << 32U)) * 0x9E3779B97F4A7C15U) >> 32U);
}

/// Multiples of 2^-53 from 0 up to 1.
inline void fill_uniform(double* numbers, i64 count, u32 seed) {
    MersenneTwister generator(seed);
    for (i64 position = 0; position < count; ++position) {
        const i64 high = generator.next() >> 5U;
        numbers[position] = static_cast<double>((high << 26) + (generator.next() >> 6U)) * 0x1p-53;
    }
}

}  // namespace ingot::INGOT_ISA
