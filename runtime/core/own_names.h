// The names of the functions that the C++ compiler calls on its own.
//
// A shared library hides its copies. A static one must neither replace the program's nor depend on them, so there
// they carry the library's prefix, and every unit includes this file to send its calls to them.
#pragma once

#define INGOT_QUOTE(text) #text
#define INGOT_TEXT(text) INGOT_QUOTE(text)
#define INGOT_SYMBOL(name) INGOT_TEXT(__USER_LABEL_PREFIX__) INGOT_TEXT(name)

#ifdef INGOT_STATIC_PREFIX

#define INGOT_PASTE(first, second) first##second
#define INGOT_JOIN(first, second) INGOT_PASTE(first, second)
#define INGOT_OWN(name) INGOT_JOIN(INGOT_STATIC_PREFIX, _##name)

#if defined(__x86_64__) || defined(__i386__)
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
#ifdef __i386__
INGOT_REDIRECT(_chkstk);
INGOT_REDIRECT(_alldiv);
INGOT_REDIRECT(_allrem);
INGOT_REDIRECT(_aulldiv);
INGOT_REDIRECT(_aullrem);
#elif defined(_WIN32)
INGOT_REDIRECT(__chkstk);
#elif defined(__arm__)
INGOT_REDIRECT(__aeabi_idiv);
INGOT_REDIRECT(__aeabi_idivmod);
INGOT_REDIRECT(__aeabi_uidiv);
INGOT_REDIRECT(__aeabi_uidivmod);
INGOT_REDIRECT(__aeabi_ldivmod);
INGOT_REDIRECT(__aeabi_uldivmod);
INGOT_REDIRECT(__aeabi_l2d);
INGOT_REDIRECT(__aeabi_l2f);
INGOT_REDIRECT(__aeabi_ul2d);
INGOT_REDIRECT(__aeabi_ul2f);
INGOT_REDIRECT(__aeabi_d2lz);
INGOT_REDIRECT(__aeabi_f2lz);
INGOT_REDIRECT(__aeabi_d2ulz);
INGOT_REDIRECT(__aeabi_f2ulz);
#endif

#else
#define INGOT_OWN(name) name
#endif
