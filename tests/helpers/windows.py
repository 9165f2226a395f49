"""Building Windows programs on Linux, and running them under Wine."""

import atexit
import fcntl
import functools
import os
import subprocess
from pathlib import Path

import ziglang

ZIG = Path(ziglang.__file__).parent / "zig"
MINGW = "x86_64-w64-mingw32"
MINGW32 = "i686-w64-mingw32"
TOOLS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "ingot-dev")
WINE = {64: Path("wine"), 32: TOOLS / "wine32/usr/lib/wine/wine"}


def run(*command, check=True, **options):
    """Runs a command and captures its text. Unless `check` is false, a failure fails the test and shows the output."""
    options = {"stdin": subprocess.DEVNULL, "timeout": 600, "encoding": "utf-8", "errors": "replace", **options}
    done = subprocess.run([str(word) for word in command], capture_output=True, check=False, **options)
    assert not check or done.returncode == 0, f"{command} gave status {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def mingw(output, *arguments, bits=64):
    """Compiles and links with MinGW, as C++ if a source is. The program needs none of MinGW's DLLs."""
    is_cpp = any(str(argument).endswith(".cpp") for argument in arguments)
    compiler = f"{MINGW if bits == 64 else MINGW32}-{'g++' if is_cpp else 'gcc'}-posix"
    run(compiler, "-Wall", "-Werror", "-static", "-o", output, *arguments)
    return Path(output)


def msvc_object(output, source, *flags):
    """Compiles for Microsoft's ABI. There is no SDK, so only the freestanding headers can be included."""
    headers = ZIG.parent / "lib" / "include"
    target = ("--target=x86_64-pc-windows-msvc", "-ffreestanding", "-fno-stack-protector", "-nostdinc")
    run(ZIG, "clang", *target, "-isystem", headers, "-Wall", "-Werror", *flags, "-c", source, "-o", output)
    return Path(output)


def system_library(name):
    """The import library of one of Windows' own DLLs, such as "kernel32" or "msvcrt"."""
    return Path(run(f"{MINGW}-gcc-posix", f"-print-file-name=lib{name}.a").stdout.strip()).resolve()


def msvc_link(output, *arguments, entry="start"):
    """Links with lld-link, against kernel32 and no C runtime. The program starts at `entry`."""
    flags = ("/nodefaultlib", "/subsystem:console", f"/entry:{entry}", f"/out:{output}")
    run(ZIG, "lld-link", *flags, *arguments, system_library("kernel32"))
    return Path(output)


@functools.cache
def wine_environment(bits):
    """Makes the prefix if it is new. Wine then stays started until the tests end, which saves seconds for each run."""
    environment = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "WAYLAND_DISPLAY")}
    prefix = TOOLS / ("wine" if bits == 64 else "wine32/prefix")
    environment |= {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
    if bits == 32:
        environment |= {"WINEARCH": "win32", "WINESERVER": str(WINE[32].with_name("wineserver32"))}
    environment["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d"
    # Wine's services inherit the first program's streams, so those must not be pipes that somebody reads to the end.
    silent = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    prefix.mkdir(parents=True, exist_ok=True)
    with open(prefix / "starting.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([WINE[bits], "cmd", "/c", "exit"], stdin=subprocess.DEVNULL, check=True, timeout=600, **silent)
        waiting = subprocess.Popen([WINE[bits], "cmd"], stdin=subprocess.PIPE, **silent)
    atexit.register(waiting.communicate, b"exit\r\n")
    return environment


def wine(program, *arguments, bits=64, **options):
    """Runs a Windows program, as `run` does."""
    return run(WINE[bits], program, *arguments, env=wine_environment(bits), **options)


def windows_path(path):
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")
