// Random numbers, not fit for secrets.
#pragma once

#include "contract/task.h"

namespace ingot::INGOT_ISA {

/// MT19937, which gives for a seed what NumPy's `RandomState` and so the reference evaluator of ONNX give. It lies in
/// the instance's state, and starts as zeros.
class alignas(64) RandomStream {
public:
    void start_once(u32 seed) {
        if (is_started_) {
            return;
        }
        is_started_ = true;
        words_[0] = seed;
        for (u32 position = 1; position < kWords; ++position) {
            words_[position] = (1812433253U * (words_[position - 1] ^ (words_[position - 1] >> 30U))) + position;
        }
    }

    /// In the place of a seed, before each draw: so instances differ, and so do the children of a fork.
    void stir(u64 noise) {
        for (u32& word : words_) {
            noise = (noise ^ (noise >> 29U) ^ word) * 0x9E3779B97F4A7C15U;
            word = static_cast<u32>(noise >> 32U);
        }
    }

    /// Multiples of 2^-53 from 0 up to 1.
    void fill_uniform(double* numbers, i64 count) {
        for (i64 position = 0; position < count; ++position) {
            const i64 high = next() >> 5U;
            numbers[position] = static_cast<double>((high << 26) + (next() >> 6U)) * 0x1p-53;
        }
    }

private:
    static constexpr u32 kWords = 624;
    static constexpr u32 kMiddle = 397;

    u32 next() {
        const u64 following = (position_ + 1) % kWords;
        const u32 joined = (words_[position_] & 0x80000000U) | (words_[following] & 0x7FFFFFFFU);
        u32 word = words_[(position_ + kMiddle) % kWords] ^ (joined >> 1U) ^ ((joined & 1U) * 0x9908B0DFU);
        words_[position_] = word;
        position_ = following;
        word ^= word >> 11U;
        word ^= (word << 7U) & 0x9D2C5680U;
        word ^= (word << 15U) & 0xEFC60000U;
        return word ^ (word >> 18U);
    }

    u32 words_[kWords];
    u64 position_;
    bool is_started_;
};

}  // namespace ingot::INGOT_ISA
