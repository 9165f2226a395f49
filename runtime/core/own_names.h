// The names of the functions that the C++ compiler calls on its own.
//
// A shared library hides its copies. A static one must neither replace the program's nor depend on them, so there
// they carry the library's prefix, and every unit includes this file to send its calls to them.
#pragma once

#ifdef INGOT_STATIC_PREFIX

#define INGOT_PASTE(first, second) first##second
#define INGOT_JOIN(first, second) INGOT_PASTE(first, second)
#define INGOT_OWN(name) INGOT_JOIN(INGOT_STATIC_PREFIX, _##name)

#define INGOT_QUOTE(text) #text
#define INGOT_TEXT(text) INGOT_QUOTE(text)
#define INGOT_SYMBOL(name) INGOT_TEXT(__USER_LABEL_PREFIX__) INGOT_TEXT(name)
#ifdef __x86_64__
#define INGOT_JUMP "jmp "
#else
#define INGOT_JUMP "b "
#endif
// A local label and a jump. An alias would be free, but in COFF it leaves a symbol that linkers refuse.
#define INGOT_REDIRECT(name) \
    __asm__(".text\n.p2align 2\n" INGOT_SYMBOL(name) ": " INGOT_JUMP INGOT_SYMBOL(INGOT_OWN(name)))

INGOT_REDIRECT(memcpy);
INGOT_REDIRECT(memmove);
INGOT_REDIRECT(memset);
#ifdef _WIN32
INGOT_REDIRECT(__chkstk);
#endif

#else
#define INGOT_OWN(name) name
#endif
