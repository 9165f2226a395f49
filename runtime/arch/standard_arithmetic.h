#pragma once

#include "contract/base.h"

namespace ingot::runtime {

enum class Denormals : u8 { kKeep, kZero };

/// For the length of a scope this thread rounds to nearest and traps on nothing, whatever the host has set. Afterwards
/// the host has its own modes and exception flags back.
class StandardArithmetic {
public:
    StandardArithmetic(const StandardArithmetic&) = delete;
    StandardArithmetic& operator=(const StandardArithmetic&) = delete;

#if defined(__x86_64__) || defined(__i386__)
    explicit StandardArithmetic(Denormals denormals = Denormals::kKeep) {
        constexpr u32 kAllExceptionsMasked = 0x1F80;
        constexpr u32 kZeroOperandsAndResults = 0x8040;
        const u32 modes = kAllExceptionsMasked | (denormals == Denormals::kZero ? kZeroOperandsAndResults : 0);
        __asm__ volatile("stmxcsr %0\n ldmxcsr %1" : "=m"(saved_) : "m"(modes) : "memory");
    }
    ~StandardArithmetic() { __asm__ volatile("ldmxcsr %0" : : "m"(saved_) : "memory"); }

private:
    u32 saved_;
#elif defined(__aarch64__)
    explicit StandardArithmetic(Denormals denormals = Denormals::kKeep) {
        constexpr u64 kFlushToZero = 1U << 24U;
        __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr\n msr fpcr, %2"
                         : "=&r"(modes_), "=&r"(flags_)
                         : "r"(denormals == Denormals::kZero ? kFlushToZero : 0)
                         : "memory");
    }
    ~StandardArithmetic() { __asm__ volatile("msr fpcr, %0\n msr fpsr, %1" : : "r"(modes_), "r"(flags_) : "memory"); }

private:
    u64 modes_;
    u64 flags_;
#else
    explicit StandardArithmetic(Denormals /*denormals*/ = Denormals::kKeep) {}  // WebAssembly has no modes
#endif
};

}  // namespace ingot::runtime
