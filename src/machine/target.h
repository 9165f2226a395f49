#pragma once

#include "machine/library_source.h"
#include "support/files.h"

namespace ingot {

enum class System : u8 { kLinux, kAndroid, kWindows, kMacos, kIos, kWeb };
enum class Format : u8 { kElf, kPe, kMachO, kWasm };

/// A row of the table of targets.
struct Target {
    /// A file that is compiled beside the runtime.
    struct Unit {
        const char* path;
        const char* variant;
    };

    std::string name;  // as `--target` has it
    System system = System::kLinux;
    std::string triple;
    int pointer_bytes = 8;
    bool drives_gpus = true;
    std::string processor;  // as the system's linker names it
    std::string libraries;  // that an ELF file names
    std::string imports;    // all of the system's functions that the runtime calls, as the processor's ABI spells them
    std::vector<std::string> flags;
    std::vector<std::string> link_flags;
    std::vector<Variant> variants;  // in rising order; the first runs everywhere
    std::vector<Unit> units;
    Machine machine;

    Format format() const;
    /// Of a shared library. Empty if the system has none.
    std::string extension() const;
    const Variant& baseline() const { return variants.front(); }
    bool operator==(const Target& other) const { return name == other.name; }
};

inline std::string to_string(const Target& target) { return target.name; }

const Target& target_named(const std::string& name);
const Target& host_target();

/// Whether the output's extension asks for a static library: .a or .lib.
bool names_static_library(const Path& output);

/// The target that `name` gives or, if that is empty, that the output's extension implies.
const Target& choose_target(const std::string& name, const Path& output);

/// From the text of `--device`, which may be empty.
GpuOptions choose_gpus(const Target& target, const std::string& devices);

/// Those that a `--cpu` list selects, in rising order.
std::vector<Variant> choose_variants(const Target& target, const std::string& list);

}  // namespace ingot
