/* flow_guard_windows PRODUCT.DLL
 * Wine ignores Control Flow Guard, so this does the loader's part: it aims the library's dispatch pointer at a check
 * against the library's own table, and runs the model. Prints how many calls it checked. */
#include <windows.h>
/* after windows.h */
#include <stdio.h>

#include "ingot/abi.h"

enum { kRows = 256, kColumns = 64 };

/* The words of IMAGE_LOAD_CONFIG_DIRECTORY64, which MinGW declares only in part. */
enum { kDispatchPointer = 15, kFunctionTable = 16, kFunctionCount = 17 };

static char* image;
static DWORD image_bytes;
static const ULONGLONG* configuration;
static volatile LONG checked;

/* The attribute keeps the registers in which the call has its arguments. */
__attribute__((used, no_caller_saved_registers, target("general-regs-only"))) void check_target(const char* target) {
    const DWORD* table = (const DWORD*)configuration[kFunctionTable]; /* NOLINT(performance-no-int-to-ptr) */
    int is_valid = target < image || target >= image + image_bytes;
    for (ULONGLONG index = 0; index < configuration[kFunctionCount]; ++index) {
        is_valid |= image + table[index] == target;
    }
    if (!is_valid) {
        __builtin_trap();
    }
    __atomic_add_fetch(&checked, 1, __ATOMIC_RELAXED);
}

void dispatch(void);
__asm__(
    ".text\n"
    "dispatch: push %rcx; mov %rax, %rcx; sub $32, %rsp; call check_target; add $32, %rsp; pop %rcx; jmp *%rax\n");

static void* exported(const char* name) {
    void* function = (void*)GetProcAddress((HMODULE)image, name);
    check_target(function);
    return function;
}

int main(int count, char** arguments) {
    static float x[kRows * kColumns];
    image = count == 2 ? (char*)LoadLibraryA(arguments[1]) : NULL;
    if (image == NULL) {
        return 1;
    }
    const IMAGE_NT_HEADERS* headers = (IMAGE_NT_HEADERS*)(image + ((IMAGE_DOS_HEADER*)image)->e_lfanew);
    image_bytes = headers->OptionalHeader.SizeOfImage;
    configuration =
        (ULONGLONG*)(image + headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_LOAD_CONFIG].VirtualAddress);
    void (**pointer)(void) = (void (**)(void))configuration[kDispatchPointer]; /* NOLINT(performance-no-int-to-ptr) */
    DWORD protection = 0;
    if (!VirtualProtect((void*)pointer, sizeof(*pointer), PAGE_READWRITE, &protection) || protection != PAGE_READONLY) {
        return 2;
    }
    *pointer = dispatch;

    int (*create)(const ingot_options*, ingot_instance**, ingot_error*) = exported("product_create");
    int (*run)(ingot_instance*, const ingot_tensor*, size_t, ingot_tensor*, size_t, ingot_error*) =
        exported("product_run");
    void (*destroy)(ingot_instance*) = exported("product_destroy");
    int64_t shape[] = {kRows, kColumns};
    const ingot_tensor input = {.data = x, .device = {1, 0}, .ndim = 2, .dtype = {2, 32, 1}, .shape = shape};
    ingot_tensor outputs[2] = {{0}};
    ingot_instance* instance = NULL;
    checked = 0;
    if (create(NULL, &instance, NULL) || run(instance, &input, 1, outputs, 2, NULL)) {
        return 3;
    }
    destroy(instance);
    printf("%ld", checked);
    return 0;
}
