// The runtime's code for macOS, built for Linux against pretended system calls: as_on_macos RELEASE HAS_AVX512
#define __APPLE__ 1  // NOLINT
#define mmap pretended_mmap
#include "runtime/arch/cpuid.h"
#include "runtime/os/posix.cpp"  // NOLINT(bugprone-suspicious-include)

namespace {

char** arguments = nullptr;

}  // namespace

extern "C" int sysctlbyname(const char* name, void* value, unsigned long* /*size*/, void* /*replacement*/,
                            unsigned long /*count*/) {
    if (__builtin_strcmp(name, "kern.osrelease") == 0) {
        __builtin_memcpy(value, arguments[1], __builtin_strlen(arguments[1]) + 1);
    } else if (__builtin_strcmp(name, "hw.optional.avx512f") == 0) {
        *static_cast<int*>(value) = arguments[2][0] - '0';
    }
    return 0;
}

extern "C" void* mmap(void* address, unsigned long length, int protection, int flags, int /*file*/, long /*offset*/) {
    __builtin_printf("mmap %lu %d %#x\n", length, protection, flags);
    return address;
}

int main(int /*count*/, char** given) {
    arguments = given;
    ingot::os::discard_pages(static_cast<void*>(given), 16384);
    __builtin_printf("avx512 %d\n", static_cast<int>(ingot::runtime::saves_avx512_state()));
}
