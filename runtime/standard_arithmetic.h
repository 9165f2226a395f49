#pragma once

#include "kernels/base.h"

namespace ingot::runtime {

/// For the length of a scope this thread rounds to nearest, keeps denormals and traps on nothing, whatever the host
/// has set. Afterwards the host has its own modes and exception flags back.
class StandardArithmetic {
public:
    StandardArithmetic(const StandardArithmetic&) = delete;
    StandardArithmetic& operator=(const StandardArithmetic&) = delete;

#ifdef __x86_64__
    StandardArithmetic() {
        constexpr u32 kAllExceptionsMasked = 0x1F80;
        __asm__ volatile("stmxcsr %0\n ldmxcsr %1" : "=m"(saved_) : "m"(kAllExceptionsMasked) : "memory");
    }
    ~StandardArithmetic() { __asm__ volatile("ldmxcsr %0" : : "m"(saved_) : "memory"); }

private:
    u32 saved_;
#else
    StandardArithmetic() {
        __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr\n msr fpcr, xzr" : "=r"(modes_), "=r"(flags_) : : "memory");
    }
    ~StandardArithmetic() { __asm__ volatile("msr fpcr, %0\n msr fpsr, %1" : : "r"(modes_), "r"(flags_) : "memory"); }

private:
    u64 modes_;
    u64 flags_;
#endif
};

}  // namespace ingot::runtime
