#include "machine/target.h"

#include <algorithm>

#include "runtime/arch/cpuid.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot {
namespace {

std::vector<Target> make_targets() {
    const std::string posix =
        "mmap munmap madvise open read lseek close pthread_create pthread_join pthread_sigmask sched_yield getpid "
        "clock_gettime localtime_r dladdr dlopen dlclose dlerror dlsym";
    const std::string on_linux = posix + " getauxval sched_getaffinity syscall";
    const std::string on_apple =
        posix +
        " sysctlbyname pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock pthread_mutex_unlock "
        "pthread_cond_init pthread_cond_destroy pthread_cond_wait pthread_cond_signal";
    // In 32 bits a name ends in the bytes of its arguments.
    const std::string on_windows_x86 =
        "VirtualAlloc@16 VirtualFree@12 IsProcessorFeaturePresent@4 CreateThread@24 WaitForSingleObject@8 "
        "CloseHandle@4 SwitchToThread@0 AcquireSRWLockExclusive@4 ReleaseSRWLockExclusive@4 "
        "SleepConditionVariableSRW@16 WakeConditionVariable@4 GetCurrentProcess@0 GetProcessAffinityMask@12 "
        "GetProcessGroupAffinity@12 GetActiveProcessorCount@4 GetModuleHandleExW@12 FreeLibrary@4 "
        "GetModuleFileNameW@12 MultiByteToWideChar@24 WideCharToMultiByte@32 CreateFileW@28 GetFileSizeEx@8 "
        "CreateFileMappingW@24 MapViewOfFile@20 UnmapViewOfFile@4 QueryPerformanceCounter@4 "
        "QueryPerformanceFrequency@4 GetSystemTimeAsFileTime@4 FileTimeToLocalFileTime@8 LoadLibraryExA@12 "
        "GetProcAddress@8";
    const std::string on_windows =
        join(words_of(on_windows_x86), " ", [](const std::string& name) { return name.substr(0, name.find('@')); });
    // Before glibc 2.34, threads and dlopen were in libraries of their own. musl answers to all three names.
    const std::string glibc = "libc.so.6 libpthread.so.0 libdl.so.2";
    const std::string bionic = "libc.so libdl.so";
    const std::vector<std::string> pages_of_16k = {"-zmax-page-size=16384", "-zcommon-page-size=16384"};

    // Haswell, the one processor with AVX2 and without PREFETCHW, passes over that instruction.
    const std::vector<std::string> avx2 = words_of("-mavx2 -mfma -mf16c -mprfchw");
    const std::vector<std::string> avx512 =
        words_of("-mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma -mf16c -mprfchw -mprefer-vector-width=512");
    const std::vector<Variant> arm = {{.name = "baseline"}};
    const std::vector<Variant> x64 = {
        {.name = "baseline"},
        {.name = "avx2", .needs = kAvx2, .lanes = 8, .flags = avx2},
        // The 16-lane code, on a processor without AVX-512, with the portable twins of AMX and of the dot product of
        // bfloat16.
        {.name = "avx2x16", .needs = kAvx2 | kTwins, .lanes = 16, .flags = avx2, .is_for_tests = true},
        {.name = "avx512", .needs = kAvx512, .lanes = 16, .flags = avx512},
    };
    const std::vector<std::string> arm_flags = {"-mno-outline-atomics"};
    const std::vector<Target::Unit> checks = {{"runtime/arch/known_answers_avx2.cpp", "avx2"},
                                              {"runtime/arch/known_answers_avx512.cpp", "avx512"}};
    // Each engine with SIMD has the others. Atomic instructions work on a memory that is not shared, too.
    const std::vector<std::string> web_flags =
        words_of("-mcpu=mvp -msimd128 -matomics -mbulk-memory -mmutable-globals -msign-ext -mnontrapping-fptoint");
    const std::vector<Variant> web = {{.name = "baseline"}, {.name = "relaxed", .flags = {"-DINGOT_RELAXED_SIMD"}}};
    const Target::Unit float_marker = {"runtime/os/float_marker.cpp", "baseline"};

    using enum System;
    // clang-format off
    return {
        {.name = "linux-x64", .system = kLinux, .triple = "x86_64-unknown-linux-gnu", .libraries = glibc,
         .imports = on_linux, .variants = x64, .units = checks},

        {.name = "linux-arm64", .system = kLinux, .triple = "aarch64-unknown-linux-gnu", .libraries = glibc,
         .imports = on_linux, .flags = arm_flags, .variants = arm},

        // Its tables for unwinding would refer to a C++ runtime.
        {.name = "linux-armv7", .system = kLinux, .triple = "armv7a-unknown-linux-gnueabihf", .pointer_bytes = 4,
         .drives_gpus = false, .libraries = glibc, .imports = on_linux + " mmap64 lseek64",
         .flags = {"-mfpu=neon", "-fno-unwind-tables"}, .variants = arm},

        {.name = "windows-x64", .system = kWindows, .triple = "x86_64-pc-windows-msvc", .processor = "x64",
         .imports = on_windows, .link_flags = {"/highentropyva", "/cetcompat"}, .variants = x64,
         .units = {checks[0], checks[1], float_marker}},

        {.name = "windows-arm64", .system = kWindows, .triple = "aarch64-pc-windows-msvc", .processor = "arm64",
         .imports = on_windows, .flags = arm_flags, .link_flags = {"/highentropyva"}, .variants = arm},

        {.name = "windows-x86", .system = kWindows, .triple = "i686-pc-windows-msvc", .pointer_bytes = 4,
         .drives_gpus = false, .processor = "x86", .imports = on_windows_x86,
         .flags = {"-march=pentium4", "-mtune=generic"}, .link_flags = {"/largeaddressaware", "/safeseh"},
         .variants = {x64[0], x64[1]}, .units = {checks[0], float_marker}},

        {.name = "macos-x64", .system = kMacos, .triple = "x86_64-apple-macos11.0", .processor = "x86_64",
         .imports = on_apple, .variants = x64, .units = checks},

        {.name = "macos-arm64", .system = kMacos, .triple = "aarch64-apple-macos11.0", .processor = "arm64",
         .imports = on_apple, .flags = arm_flags, .variants = arm},

        {.name = "android-x64", .system = kAndroid, .triple = "x86_64-unknown-linux-android21", .libraries = bionic,
         .imports = on_linux, .link_flags = pages_of_16k, .variants = x64, .units = checks},

        {.name = "android-arm64", .system = kAndroid, .triple = "aarch64-unknown-linux-android21", .libraries = bionic,
         .imports = on_linux, .flags = arm_flags, .link_flags = joined({pages_of_16k, {"--fix-cortex-a53-843419"}}),
         .variants = arm},

        {.name = "ios-arm64", .system = kIos, .triple = "aarch64-apple-ios13.0", .drives_gpus = false,
         .flags = arm_flags, .variants = arm},

        {.name = "ios-simulator-arm64", .system = kIos, .triple = "aarch64-apple-ios14.0-simulator",
         .drives_gpus = false, .flags = arm_flags, .variants = arm},

        {.name = "wasm32", .system = kWeb, .triple = "wasm32-unknown-unknown", .pointer_bytes = 4, .drives_gpus = false,
         .flags = web_flags, .variants = web},
    };
    // clang-format on
}

const std::vector<Target>& all_targets() {
    static const std::vector<Target> kTargets = make_targets();
    return kTargets;
}

/// What the targets of one system share.
struct Files {
    Format format;
    const char* shared;    // these two are extensions, and empty where there is no such library
    const char* archives;  // the usual one first
};

Files files_of(System system) {
    switch (system) {
        case System::kWindows: return {Format::kPe, ".dll", ".lib .a"};
        case System::kMacos: return {Format::kMachO, ".dylib", ".a"};
        case System::kIos: return {Format::kMachO, "", ".a"};
        case System::kWeb: return {Format::kWasm, ".wasm", ""};
        default: return {Format::kElf, ".so", ".a"};
    }
}

bool suits(const Target& target, const Path& output) {
    const Files files = files_of(target.system);
    const std::string extension = lower_case_extension(output);
    return !extension.empty() && (extension == files.shared || is_listed(extension, files.archives));
}

const Target& implied_target(const Path& output) {
    const Target& host = host_target();
    if (suits(host, output)) {
        return host;
    }
    for (const Target& target : all_targets()) {
        const bool is_like_host = split(target.name, "-").back() == split(host.name, "-").back();
        if ((is_like_host || target.format() == Format::kWasm) && suits(target, output)) {
            return target;
        }
    }
    fail<UsageError>("the output {} must end in .dll, .so, .dylib or .wasm, or for a static library in .lib or .a",
                     quoted_path(output));
}

}  // namespace

Format Target::format() const { return files_of(system).format; }

std::string Target::extension() const { return files_of(system).shared; }

const Target& target_named(const std::string& name) {
    const auto found = std::ranges::find(all_targets(), name, &Target::name);
    if (found == all_targets().end()) {
        fail<UsageError>("unknown target {}; choose from {}", in_quotes(name), join(all_targets()));
    }
    return *found;
}

const Target& host_target() {
#if defined(_WIN32)
    const std::string system = "windows";
#elif defined(__APPLE__)
    const std::string system = "macos";
#else
    const std::string system = "linux";
#endif
#ifdef __aarch64__
    return target_named(system + "-arm64");
#else
    return target_named(system + "-x64");
#endif
}

bool names_static_library(const Path& output) { return is_listed(lower_case_extension(output), ".a .lib"); }

const Target& choose_target(const std::string& name, const Path& output) {
    const Target& target = name.empty() ? implied_target(output) : target_named(name);
    if (!suits(target, output)) {
        const std::string shared = target.extension();
        const std::vector<std::string> archives = words_of(files_of(target.system).archives);
        fail<UsageError>("a library for {} {}; give -o {}", target,
                         shared.empty()     ? "is always static"
                         : archives.empty() ? "is never static, and ends in " + shared
                                            : fmt::format("ends in {}, or if it is static in {}", shared, archives[0]),
                         quoted_path(Path(output).replace_extension(shared.empty() ? archives[0] : shared)));
    }
    return target;
}

GpuOptions choose_gpus(const Target& target, const std::string& devices) {
    const GpuOptions gpus = parse_gpu_options(devices);
    if (gpus.any() && !target.drives_gpus) {
        fail<UsageError>("a library for {} runs only on the CPU; leave --device out", target);
    }
    return gpus;
}

std::vector<Variant> choose_variants(const Target& target, const std::string& list) {
    std::vector<Variant> chosen = target.variants;
    std::erase_if(chosen, [](const Variant& variant) { return variant.is_for_tests; });
    if (list == "portable") {
        return chosen;
    }
    const std::string known = join(chosen, ",", [](const Variant& variant) { return variant.name; });
    std::erase_if(chosen, [](const Variant& variant) { return !runtime::has_features(variant.needs); });
    std::vector<std::string_view> names = split(list, ",");
    const std::string native = target.format() == Format::kWasm ? target.baseline().name : chosen.back().name;
    std::ranges::replace(names, std::string_view("native"), std::string_view(native));
    for (const std::string_view name : names) {
        if (std::ranges::count(target.variants, name, &Variant::name) == 0) {
            fail<UsageError>("unknown --cpu {} for {}; give portable, native, or some of {}", in_quotes(name), target,
                             known);
        }
    }
    chosen = target.variants;
    std::erase_if(chosen, [&](const Variant& variant) { return std::ranges::count(names, variant.name) == 0; });
    return chosen;
}

}  // namespace ingot
