#include "toolchain/target.h"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "support/error.h"

namespace ingot {
namespace {

struct KnownTarget {
    const char* name;
    Target target;
    const char* triple;
    const char* extension;
};

constexpr auto kTargets = std::to_array<KnownTarget>({
    {"linux-x64", {System::kLinux, Architecture::kX64}, "x86_64-unknown-linux-gnu", ".so"},
    {"windows-x64", {System::kWindows, Architecture::kX64}, "x86_64-pc-windows-msvc", ".dll"},
});

const KnownTarget& known(const Target& target) { return *std::ranges::find(kTargets, target, &KnownTarget::target); }

std::string native_set() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq")) {
        return "avx512";
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return "avx2";
    }
#endif
    return "baseline";
}

}  // namespace

std::string to_string(const Target& target) { return known(target).name; }

Target host_target() { return {}; }

Target choose_target(const std::string& name, const Path& output) {
    std::string extension = to_utf8(output.extension());
    std::ranges::transform(extension, extension.begin(),
                           [](u8 letter) { return static_cast<char>(std::tolower(letter)); });
    for (const KnownTarget& entry : kTargets) {
        if (name.empty() ? extension == entry.extension && entry.target.architecture == host_target().architecture
                         : name == entry.name) {
            if (extension != entry.extension) {
                fail<UsageError>("a library for {} ends in {}, which {} does not", name, entry.extension,
                                 in_quotes(to_utf8(output)));
            }
            return entry.target;
        }
    }
    if (name.empty()) {
        fail<UsageError>("the output {} must end in .dll or .so", in_quotes(to_utf8(output)));
    }
    fail<UsageError>("unknown target {}; choose from {}", in_quotes(name),
                     join(kTargets, ", ", [](const KnownTarget& entry) { return entry.name; }));
}

std::string triple_of(const Target& target) { return known(target).triple; }

InstructionSet baseline_of(const Target& /*target*/) { return {.name = "baseline"}; }

std::vector<InstructionSet> choose_instruction_sets(const Target& target, const std::string& list) {
    const std::vector<std::string> avx2 = {"-mavx2", "-mfma", "-mf16c"};
    const std::vector<std::string> avx512 = {
        "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", "-mfma", "-mf16c", "-mprefer-vector-width=512"};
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
