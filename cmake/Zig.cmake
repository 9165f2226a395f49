# A toolchain file that builds with the ziglang package, which brings Clang, LLD, libc++ and each system's C library.
# `pip install` uses it unless CXX names a compiler, and scripts/dist.py uses it for every platform.
#
#   INGOT_PLATFORM   such as windows-arm64; by default the platform of the Python that has ziglang
#   INGOT_ZIG        the executable; by default that of Python_EXECUTABLE
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES INGOT_PLATFORM INGOT_ZIG)

function(ingot_ask_python variable program)
    if(NOT ${variable})
        execute_process(COMMAND ${Python_EXECUTABLE} -X utf8 -c "${program}" OUTPUT_VARIABLE answer ENCODING UTF8
            OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
        set(${variable} "${answer}" CACHE STRING "" FORCE)
    endif()
endfunction()

ingot_ask_python(INGOT_ZIG [[
import os, pathlib, ziglang
print(pathlib.Path(ziglang.__file__).with_name("zig.exe" if os.name == "nt" else "zig").as_posix())
]])
# Python may be emulated, and its wheel must suit it rather than the machine.
ingot_ask_python(INGOT_PLATFORM [[
import os, platform, sys, sysconfig
system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
if system == "linux" and platform.libc_ver()[0] != "glibc":
    system = "musl"
processor = sysconfig.get_platform().split("-")[-1] if os.name == "nt" else platform.machine()
print(system, {"amd64": "x64", "x86_64": "x64", "aarch64": "arm64"}.get(processor, processor), sep="-")
]])
if(NOT INGOT_PLATFORM MATCHES "^(linux|windows|macos)-(x64|arm64)$")
    message(FATAL_ERROR "Ingot builds itself for Linux with glibc, Windows and macOS, on x64 and arm64, and not for "
        "${INGOT_PLATFORM}. Use a 64-bit Python, or name a compiler of C++20 in the environment variable CXX.")
endif()

# Even for the host this is a cross build, which sees none of the host's headers and libraries.
# The oldest releases of the systems are also in the tags that scripts/dist.py gives the wheels.
if(CMAKE_MATCH_2 STREQUAL "x64")
    set(CMAKE_SYSTEM_PROCESSOR x86_64)
else()
    set(CMAKE_SYSTEM_PROCESSOR aarch64)
endif()
if(CMAKE_MATCH_1 STREQUAL "linux")
    set(CMAKE_SYSTEM_NAME Linux)
    set(zig_target ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.2.28)
elseif(CMAKE_MATCH_1 STREQUAL "windows")
    set(CMAKE_SYSTEM_NAME Windows)
    set(zig_target ${CMAKE_SYSTEM_PROCESSOR}-windows-gnu)
else()
    set(CMAKE_SYSTEM_NAME Darwin)
    set(zig_target ${CMAKE_SYSTEM_PROCESSOR}-macos.13.0)
endif()

foreach(language C CXX)
    set(CMAKE_${language}_COMPILER_LAUNCHER "")  # zig has a cache of its own
    # CMAKE_AR cannot hold an argument.
    set(CMAKE_${language}_CREATE_STATIC_LIBRARY "<CMAKE_AR> ar qcs <TARGET> <OBJECTS>")
endforeach()
# Left to itself, zig adds debugging information and, at -O0, a sanitizer. It builds libc++ anew for other such flags,
# so they must reach CMake's trials too.
set(CMAKE_C_COMPILER ${INGOT_ZIG} cc -target ${zig_target} -s -fno-sanitize=undefined)
set(CMAKE_CXX_COMPILER ${INGOT_ZIG} c++ -target ${zig_target} -s -fno-sanitize=undefined)
# fmt 9 checks its own format strings in a way that Clang 20 and later reject. A precompiled header from zig's cache
# may be older than its source.
set(CMAKE_CXX_FLAGS_INIT "-DFMT_CONSTEVAL= -Xclang -fno-pch-timestamp -Wno-potentially-evaluated-expression")
set(CMAKE_AR ${INGOT_ZIG} CACHE FILEPATH "")
# CMake insists on these two, and never runs them for these programs.
set(CMAKE_RC_COMPILER ${INGOT_ZIG} CACHE FILEPATH "")
set(CMAKE_INSTALL_NAME_TOOL ${INGOT_ZIG} CACHE FILEPATH "")

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_DISABLE_FIND_PACKAGE_GTest ON)
