/* Preloaded on 64-bit Arm, it makes Linux as strict as a recent phone. Pointers to memory carry a tag in their top
 * byte, which makes them negative numbers, and addresses given back to the system must be those of pages of 16 KB.
 * Android tags what malloc returns. Mapped memory is tagged here too, since a host's allocator may stand in for it. */
#include "host_system.h"
/* after that, which asks for GNU's extensions */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

// NOLINTBEGIN(readability-identifier-naming, performance-no-int-to-ptr)
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void __libc_free(void* memory);

enum { kPageBytes = 16384 };

__attribute__((constructor)) static void start(void) {
    CHECK(prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0) == 0);
}

static void* tagged(void* memory) {
    return memory == NULL || memory == MAP_FAILED ? memory : (void*)((uintptr_t)memory | (uintptr_t)0xB4 << 56);
}

static void* untagged(void* memory) { return (void*)((uintptr_t)memory << 8 >> 8); }
// NOLINTEND(readability-identifier-naming, performance-no-int-to-ptr)

static void* page_at(void* address) {
    CHECK((uintptr_t)address % kPageBytes == 0);
    return untagged(address);
}

void* malloc(size_t size) { return tagged(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) { return tagged(__libc_calloc(count, size)); }
void* realloc(void* memory, size_t size) { return tagged(__libc_realloc(untagged(memory), size)); }
void free(void* memory) { __libc_free(untagged(memory)); }

void* mmap(void* address, size_t length, int protection, int flags, int file, off_t offset) {
    char* room = mmap64(address, length + kPageBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char* page = room + -(uintptr_t)room % kPageBytes;
    return room == MAP_FAILED ? room : tagged(mmap64(page, length, protection, flags | MAP_FIXED, file, offset));
}

int munmap(void* address, size_t length) { return (int)syscall(SYS_munmap, page_at(address), length); }

int madvise(void* address, size_t length, int advice) {
    CHECK(advice != MADV_DONTNEED || length % kPageBytes == 0); /* or the rest of the last page would be lost */
    return (int)syscall(SYS_madvise, page_at(address), length, advice);
}
