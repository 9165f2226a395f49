// The discrete Fourier transform of any length in n log n, in double precision. fourier.cpp has the code.
#pragma once

#include "contract/task.h"
#include "kernels/math/integers.h"

namespace ingot::INGOT_ISA {

/// A unit of work is this many signals, which share vectors, unless they are so long that those would leave the cache.
constexpr i64 kSignalsTogether = 8;
constexpr i64 kLongestSharedSignal = 4096;

/// Each prime factor is a pass whose time grows with the factor.
constexpr i64 kLargestSumOfFactors = 64;

/// The length that the passes run at: `length` itself, or that of a convolution, which is at most three times as much.
constexpr i64 passes_length(i64 length) {
    i64 rest = length;
    i64 sum = 0;
    for (i64 factor = 2; factor <= kLargestSumOfFactors; ++factor) {
        for (; rest % factor == 0; rest /= factor) {
            sum += factor > 5 ? factor : 0;
        }
    }
    if (rest == 1 && sum <= kLargestSumOfFactors) {
        return length;
    }
    i64 power = 1;
    while (power * 8 < 2 * length) {
        power *= 2;
    }
    return power * (power * 5 >= 2 * length ? 5 : power * 6 >= 2 * length ? 6 : 8);
}

/// For three tables, and twice the signals of a unit of work.
template <class N>
N fourier_scratch_bytes(const N& passes_length, const N& together) {
    return (passes_length * (together * 2 + 3) + kSignalsTogether) * 2 * i64{sizeof(double)};
}

/// `signals [count][length][parts]` give `spectra [count][bins][2]`. A number of one part is real.
template <class T>
struct FourierProblem {
    const T* signals;
    T* spectra;
    i64 count;
    i64 length;
    i64 parts;
    i64 bins;
    i64 together;  // 1 or `kSignalsTogether`
    bool inverse;
};

void fourier(const FourierProblem<float>& problem, const Task& task, i64 begin, i64 end);
void fourier(const FourierProblem<double>& problem, const Task& task, i64 begin, i64 end);

}  // namespace ingot::INGOT_ISA
