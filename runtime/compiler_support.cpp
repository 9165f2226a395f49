// What the C++ compiler calls on its own, and a C runtime would otherwise supply.
#include "kernels/base.h"

using ingot::u64;

namespace {

// Keeps the compiler from turning a loop here back into a call to the function that it is in.
#define INGOT_PRIMITIVE extern "C" __attribute__((no_builtin))

constexpr u64 kBlock = 32;

}  // namespace

INGOT_PRIMITIVE void* memcpy(void* destination, const void* source, __SIZE_TYPE__ count) {
    auto* to = static_cast<char*>(destination);
    const auto* from = static_cast<const char*>(source);
#ifdef __x86_64__
    if (count >= 2048) {  // microcode moves whole cache lines
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
        return destination;
    }
#endif
    for (; count >= kBlock; count -= kBlock, to += kBlock, from += kBlock) {
        __builtin_memcpy_inline(to, from, kBlock);
    }
    while (count-- > 0) {
        *to++ = *from++;
    }
    return destination;
}

INGOT_PRIMITIVE void* memmove(void* destination, const void* source, __SIZE_TYPE__ count) {
    auto* to = static_cast<char*>(destination);
    const auto* from = static_cast<const char*>(source);
    if (to + count <= from || from + count <= to) {
        return memcpy(destination, source, count);
    }
    for (u64 step = 0; step < count; ++step) {
        const u64 position = to < from ? step : count - 1 - step;
        to[position] = from[position];
    }
    return destination;
}

INGOT_PRIMITIVE void* memset(void* destination, int byte, __SIZE_TYPE__ count) {
    auto* to = static_cast<char*>(destination);
    for (; count >= kBlock; count -= kBlock, to += kBlock) {
        __builtin_memset_inline(to, byte, kBlock);
    }
    while (count-- > 0) {
        *to++ = static_cast<char>(byte);
    }
    return destination;
}

#if defined(_WIN32) && defined(__x86_64__)
// Any object that uses floating point refers to this.
extern "C" const int _fltused = 1;  // NOLINT(bugprone-reserved-identifier)

// Touches each page of a stack frame of rax bytes in order, so that the guard page moves. Keeps all but r10 and r11.
__asm__(R"(
    .text
    .globl __chkstk
__chkstk:
    movq %rsp, %r10
    movq %rsp, %r11
    subq %rax, %r11
1:  subq $4096, %r10
    cmpq %r11, %r10
    jbe 2f
    testb %al, (%r10)
    jmp 1b
2:  testb %al, (%r11)
    ret
)");
#endif
