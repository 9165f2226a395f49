// What Windows' loader reads for Control Flow Guard, and a C runtime would otherwise supply. The linker makes the
// tables. Each indirect call goes through one of the two pointers, which the loader aims at its own check in a process
// that asks for one.
__asm__(R"(
    .text
    .p2align 4
unchecked:
)"
#ifdef __x86_64__
        R"(
    ret
    .p2align 4
unchecked_dispatch:
    jmp *%rax
)"
#else
        R"(
    ret
    .p2align 4
unchecked_dispatch:  // Arm has no such calls
    brk #1
)"
#endif
        R"(
    .section .00cfg,"dr"
    .p2align 3
    .globl __guard_check_icall_fptr, __guard_dispatch_icall_fptr
__guard_check_icall_fptr:
    .quad unchecked
__guard_dispatch_icall_fptr:
    .quad unchecked_dispatch

    .section .rdata,"dr"
    .p2align 3
    .globl _load_config_used
_load_config_used:  /* IMAGE_LOAD_CONFIG_DIRECTORY64, as far as it is needed */
    .long 0xC0
    .zero 0x6C
    .quad __guard_check_icall_fptr, __guard_dispatch_icall_fptr
    .quad __guard_fids_table, __guard_fids_count
    .long __guard_flags + 0x800  /* IMAGE_GUARD_SECURITY_COOKIE_UNUSED */
    .zero 12
    .quad __guard_iat_table, __guard_iat_count
    .quad __guard_longjmp_table, __guard_longjmp_count
    .text
)");
