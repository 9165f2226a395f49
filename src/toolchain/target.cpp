#include "toolchain/target.h"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "runtime/cpuid.h"
#include "support/error.h"

namespace ingot {
namespace {

struct KnownTarget {
    const char* name;
    Target target;
    const char* triple;
    const char* extension;  // of a shared library
};

constexpr auto kTargets = std::to_array<KnownTarget>({
    {"linux-x64", {System::kLinux, Architecture::kX64}, "x86_64-unknown-linux-gnu", ".so"},
    {"linux-arm64", {System::kLinux, Architecture::kArm64}, "aarch64-unknown-linux-gnu", ".so"},
    {"windows-x64", {System::kWindows, Architecture::kX64}, "x86_64-pc-windows-msvc", ".dll"},
    {"windows-arm64", {System::kWindows, Architecture::kArm64}, "aarch64-pc-windows-msvc", ".dll"},
    {"macos-x64", {System::kMacos, Architecture::kX64}, "x86_64-apple-macos11.0", ".dylib"},
    {"macos-arm64", {System::kMacos, Architecture::kArm64}, "arm64-apple-macos11.0", ".dylib"},
});

const KnownTarget& known(const Target& target) { return *std::ranges::find(kTargets, target, &KnownTarget::target); }

std::string native_set() {
    if (runtime::has_extension(runtime::kAvx512)) {
        return "avx512";
    }
    return runtime::has_extension(runtime::kAvx2) ? "avx2" : "baseline";
}

std::string extension_of(const Path& output) {
    std::string extension = to_utf8(output.extension());
    std::ranges::transform(extension, extension.begin(),
                           [](u8 letter) { return static_cast<char>(std::tolower(letter)); });
    return extension;
}

bool suits(const KnownTarget& entry, const std::string& extension) {
    return extension == entry.extension || extension == ".a" ||
           (extension == ".lib" && entry.target.system == System::kWindows);
}

Target implied_target(const Path& output) {
    const std::string extension = extension_of(output);
    if (suits(known(host_target()), extension)) {
        return host_target();
    }
    for (const KnownTarget& entry : kTargets) {
        if (entry.target.architecture == host_target().architecture && suits(entry, extension)) {
            return entry.target;
        }
    }
    fail<UsageError>("the output {} must end in .dll, .so or .dylib, or for a static library in .lib or .a",
                     in_quotes(to_utf8(output)));
}

std::vector<InstructionSet> arm_sets(const Target& target, const std::string& list) {
    if (list != "portable" && list != "native" && list != "baseline") {
        fail<UsageError>("--cpu {} does not apply to {}, where every processor has the same vectors; leave it out",
                         in_quotes(list), target);
    }
    return {baseline_of(target)};
}

}  // namespace

std::string to_string(const Target& target) { return known(target).name; }

Target host_target() {
    Target host;
#if defined(_WIN32)
    host.system = System::kWindows;
#elif defined(__APPLE__)
    host.system = System::kMacos;
#endif
#ifdef __aarch64__
    host.architecture = Architecture::kArm64;
#endif
    return host;
}

bool names_static_library(const Path& output) { return extension_of(output) == ".a" || extension_of(output) == ".lib"; }

Target choose_target(const std::string& name, const Path& output) {
    if (name.empty()) {
        return implied_target(output);
    }
    for (const KnownTarget& entry : kTargets) {
        if (name == entry.name) {
            if (!suits(entry, extension_of(output))) {
                fail<UsageError>("a library for {} ends in {}, or if it is static in {}, which {} does not", name,
                                 entry.extension, entry.target.system == System::kWindows ? ".lib" : ".a",
                                 in_quotes(to_utf8(output)));
            }
            return entry.target;
        }
    }
    fail<UsageError>("unknown target {}; choose from {}", in_quotes(name),
                     join(kTargets, ", ", [](const KnownTarget& entry) { return entry.name; }));
}

std::string triple_of(const Target& target) { return known(target).triple; }

InstructionSet baseline_of(const Target& /*target*/) { return {.name = "baseline"}; }

std::vector<InstructionSet> choose_instruction_sets(const Target& target, const std::string& list) {
    if (target.architecture == Architecture::kArm64) {
        return arm_sets(target, list);
    }
    // Haswell, the one processor with AVX2 and without PREFETCHW, passes over that instruction.
    const std::vector<std::string> avx2 = {"-mavx2", "-mfma", "-mf16c", "-mprfchw"};
    const std::vector<std::string> avx512 = {"-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq",
                                             "-mfma",     "-mf16c",     "-mprfchw",   "-mprefer-vector-width=512"};
    const std::vector<InstructionSet> sets = {
        baseline_of(target),
        {.name = "avx2", .slot = 1, .lanes = 8, .flags = avx2},
        {.name = "avx512", .slot = 2, .lanes = 16, .flags = avx512},
        // The 16-lane code, for testing on a processor without AVX-512.
        {.name = "avx2x16", .slot = 1, .lanes = 16, .flags = avx2},
    };
    std::map<int, InstructionSet> chosen;
    std::istringstream names(list == "portable" ? "baseline,avx2,avx512" : list);
    for (std::string name; std::getline(names, name, ',');) {
        const auto found = std::ranges::find(sets, name == "native" ? native_set() : name, &InstructionSet::name);
        if (found == sets.end()) {
            fail<UsageError>("unknown --cpu {}; give portable, native, or some of baseline,avx2,avx512",
                             in_quotes(name));
        }
        chosen[found->slot] = *found;
    }
    if (chosen.empty()) {
        fail<UsageError>("--cpu is empty; give portable, native, or some of baseline,avx2,avx512");
    }
    std::vector<InstructionSet> ordered;
    ordered.reserve(chosen.size());
    for (const auto& [slot, set] : chosen) {
        ordered.push_back(set);
    }
    return ordered;
}

}  // namespace ingot
