// What Windows' loader reads for Control Flow Guard, and a C runtime would otherwise supply. The linker makes the
// tables. Each indirect call goes through one of the two pointers, which the loader aims at its own check in a process
// that asks for one.

// IMAGE_LOAD_CONFIG_DIRECTORY, as far as it is needed: its size, and the zeros before the first pointer.
#ifdef __i386__
#define INGOT_POINTERS ".long "
#define INGOT_PREFIX "_"
#define INGOT_DIRECTORY_START ".long 0x78\n .zero 0x44\n"
#else
#define INGOT_POINTERS ".quad "
#define INGOT_PREFIX ""
#define INGOT_DIRECTORY_START ".long 0xC0\n .zero 0x6C\n"
#endif
#define INGOT_GUARD(name) INGOT_PREFIX "__guard_" #name

#ifdef __x86_64__
#define INGOT_DISPATCH "jmp *%rax\n"
#else
#define INGOT_DISPATCH "ret\n"  // only x64 has such calls
#endif

// clang-format off
__asm__(
    ".text\n"
    ".p2align 4\n"
    "unchecked: ret\n"
    ".p2align 4\n"
    "unchecked_dispatch: " INGOT_DISPATCH

    ".section .00cfg,\"dr\"\n"
    ".p2align 3\n"
    ".globl " INGOT_GUARD(check_icall_fptr) ", " INGOT_GUARD(dispatch_icall_fptr) "\n"
    INGOT_GUARD(check_icall_fptr) ": " INGOT_POINTERS "unchecked\n"
    INGOT_GUARD(dispatch_icall_fptr) ": " INGOT_POINTERS "unchecked_dispatch\n"

    ".section .rdata,\"dr\"\n"
    ".p2align 3\n"
    ".globl " INGOT_PREFIX "_load_config_used\n"
    INGOT_PREFIX "_load_config_used: " INGOT_DIRECTORY_START
    INGOT_POINTERS INGOT_GUARD(check_icall_fptr) ", " INGOT_GUARD(dispatch_icall_fptr) "\n"
    INGOT_POINTERS INGOT_GUARD(fids_table) ", " INGOT_GUARD(fids_count) "\n"
    ".long " INGOT_GUARD(flags) " + 0x800\n"  // IMAGE_GUARD_SECURITY_COOKIE_UNUSED
    ".zero 12\n"
    INGOT_POINTERS INGOT_GUARD(iat_table) ", " INGOT_GUARD(iat_count) "\n"
    INGOT_POINTERS INGOT_GUARD(longjmp_table) ", " INGOT_GUARD(longjmp_count) "\n"
    ".text\n");
// clang-format on
