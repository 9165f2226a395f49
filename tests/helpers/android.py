"""Android's libraries run on a stand-in: glibc behind bionic's names. tests/programs/as_on_android.c has the rest."""

import functools
from dataclasses import dataclass

from hosts import ARM64, ARM_ROOT, LINUX, PROGRAMS, ROOT, Host, new_folder
from windows import run

# Of those that bionic's libc.map.txt and libdl.map.txt give for 64 bits at API level 21, the ones that Ingot may use.
# Look a function up there before adding it.
BIONIC = {
    *("clock_gettime", "close", "getauxval", "getpid", "localtime_r", "lseek", "madvise", "mmap", "munmap", "open"),
    *("pthread_create", "pthread_join", "pthread_sigmask", "read", "sched_getaffinity", "sched_yield", "syscall"),
    *("dladdr", "dlclose", "dlerror", "dlopen", "dlsym"),
}


def preloadable(output, triple, source, *flags):
    """A shared library that finds the C library's functions in the process."""
    shared = ("-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld", f"-Wl,-soname,{output.name}")
    run("clang-22", f"--target={triple}", "-O1", "-Wall", "-Werror", *shared, *flags, "-xc", source, "-o", output)
    return output


@functools.cache
def stand_in(is_arm):
    folder, triple = new_folder(), "aarch64-linux-gnu" if is_arm else "x86_64-linux-gnu"
    headers = (f"-I{ROOT / 'include'}", "-isystem", ARM_ROOT / "include")
    libc = (PROGRAMS / "as_on_android.c", *headers) if is_arm else ("/dev/null",)
    return preloadable(folder / "libc.so", triple, *libc), preloadable(folder / "libdl.so", triple, "/dev/null")


@dataclass(frozen=True)
class Android(Host):
    linux: Host = LINUX

    def build(self, output, source, *arguments):
        return self.linux.build(output, source, *arguments)

    def program(self, name):
        return self.linux.program(name)

    def run(self, program, *arguments, **options):
        preload = "LD_PRELOAD=" + ":".join(map(str, stand_in(self.linux == ARM64)))
        setter = "-E" if self.linux == ARM64 else "env"
        return self.linux.run(setter, preload, program, *arguments, **options)


ANDROID_ARM64 = Android("android-arm64", "android-arm64", linux=ARM64)
ANDROID_X64 = Android("android-x64", "android-x64")
