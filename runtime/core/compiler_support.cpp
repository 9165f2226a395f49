// What the C++ compiler calls on its own, and a C runtime would otherwise supply.
#include "contract/base.h"
#include "runtime/core/own_names.h"

using ingot::u64;

namespace {

// Keeps the compiler from turning a loop here back into a call to the function that it is in.
#define INGOT_PRIMITIVE extern "C" __attribute__((no_builtin))

constexpr u64 kBlock = 32;

}  // namespace

INGOT_PRIMITIVE void* INGOT_OWN(memcpy)(void* destination, const void* source, __SIZE_TYPE__ count) {
    auto* to = static_cast<char*>(destination);
    const auto* from = static_cast<const char*>(source);
#if defined(__x86_64__) || defined(__i386__)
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

INGOT_PRIMITIVE void* INGOT_OWN(memmove)(void* destination, const void* source, __SIZE_TYPE__ count) {
    auto* to = static_cast<char*>(destination);
    const auto* from = static_cast<const char*>(source);
    if (to + count <= from || from + count <= to) {
        return INGOT_OWN(memcpy)(destination, source, count);
    }
    u64 step = 0;
    for (; step + kBlock <= count; step += kBlock) {
        const u64 position = to < from ? step : count - kBlock - step;
        char block[kBlock];
        __builtin_memcpy_inline(block, from + position, kBlock);
        __builtin_memcpy_inline(to + position, block, kBlock);
    }
    for (; step < count; ++step) {
        const u64 position = to < from ? step : count - 1 - step;
        to[position] = from[position];
    }
    return destination;
}

INGOT_PRIMITIVE void* INGOT_OWN(memset)(void* destination, int byte, __SIZE_TYPE__ count) {
    auto* to = static_cast<char*>(destination);
    for (; count >= kBlock; count -= kBlock, to += kBlock) {
        __builtin_memset_inline(to, byte, kBlock);
    }
    while (count-- > 0) {
        *to++ = static_cast<char>(byte);
    }
    return destination;
}

// The stack probe touches each page of a large frame in order, so that the guard page moves.
#if defined(_WIN32) && defined(__x86_64__)
// The frame has rax bytes. Keeps all but r10 and r11.
extern "C" [[gnu::naked]] void INGOT_OWN(__chkstk)() {
    __asm__(R"(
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
}
#elif defined(_WIN32) && defined(__i386__)
// The frame has eax bytes, and this one makes it too. Keeps all but eax.
extern "C" [[gnu::naked]] void INGOT_OWN(_chkstk)() {
    __asm__(R"(
    pushl %ecx
    leal 8(%esp), %ecx
1:  cmpl $4096, %eax
    jbe 2f
    subl $4096, %ecx
    subl $4096, %eax
    testb %al, (%ecx)
    jmp 1b
2:  subl %eax, %ecx
    testb %al, (%ecx)
    movl %esp, %eax
    movl %ecx, %esp
    movl (%eax), %ecx
    pushl 4(%eax)
    ret
)");
}
#elif defined(_WIN32)
// The frame has 16 * x15 bytes. Keeps all but x16 and x17.
extern "C" [[gnu::naked]] void INGOT_OWN(__chkstk)() {
    __asm__(R"(
    mov x16, sp
    sub x17, x16, x15, lsl #4
1:  sub x16, x16, #4096
    cmp x16, x17
    b.ls 2f
    ldr xzr, [x16]
    b 1b
2:  ldr xzr, [x17]
    ret
)");
}
#endif
