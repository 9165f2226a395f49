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
#ifdef __i386__
    /// The x87 unit converts 64-bit integers and carries returned numbers. Delphi's programs, for one, let it trap.
    struct StandardX87 {
        StandardX87() { __asm__ volatile("fnstenv %0\n fninit" : "=m"(saved) : : "memory"); }
        ~StandardX87() { __asm__ volatile("fldenv %0" : : "m"(saved) : "memory"); }
        u32 saved[7];
    } x87_;
#endif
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
#elif defined(__arm__)
    // NEON takes denormals for zero, whatever this says.
    explicit StandardArithmetic(Denormals denormals = Denormals::kKeep) {
        constexpr u32 kFlushToZero = 1U << 24U;
        __asm__ volatile("vmrs %0, fpscr\n vmsr fpscr, %1"
                         : "=&r"(saved_)
                         : "r"(denormals == Denormals::kZero ? kFlushToZero : 0)
                         : "memory");
    }
    ~StandardArithmetic() { __asm__ volatile("vmsr fpscr, %0" : : "r"(saved_) : "memory"); }

private:
    u32 saved_;
#else
    explicit StandardArithmetic(Denormals /*denormals*/ = Denormals::kKeep) {}  // WebAssembly has no modes
#endif
};

}  // namespace ingot::runtime
