#pragma once

#include <string>
#include <vector>

#include "support/basics.h"
#include "support/files.h"
#include "support/library_source.h"

namespace ingot {

enum class System : u8 { kLinux, kWindows, kMacos };
enum class Architecture : u8 { kX64, kArm64 };

struct Target {
    System system = System::kLinux;
    Architecture architecture = Architecture::kX64;

    bool operator==(const Target&) const = default;
};

/// As `--target` has it: "windows-x64".
std::string to_string(const Target& target);
Target host_target();

/// Whether the output's extension asks for a static library: .a or .lib.
bool names_static_library(const Path& output);

/// The target that `name` gives or, if that is empty, that the output's extension implies.
Target choose_target(const std::string& name, const Path& output);

std::string triple_of(const Target& target);

/// What every processor of the architecture runs.
InstructionSet baseline_of(const Target& target);
/// The sets that a `--cpu` list selects, in rising order.
std::vector<InstructionSet> choose_instruction_sets(const Target& target, const std::string& list);

}  // namespace ingot
