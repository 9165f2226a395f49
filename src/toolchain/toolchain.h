#pragma once

#include <string>
#include <vector>

#include "support/files.h"

namespace ingot {

using Arguments = std::vector<std::string>;

/// Clang and LLD: the `zig` executable of the `ziglang` package, or a plain LLVM. The user's PATH is never searched.
class Toolchain {
public:
    /// Uses `folder` if it is not empty, and otherwise the `ziglang` package that came with Ingot.
    explicit Toolchain(const Path& folder);

    /// Runs a tool in `folder`, and throws if it fails. Thread-safe. Both kinds have "clang", "ld.lld", "lld-link",
    /// "wasm-ld" and "ar". For Mach-O, zig has "build-lib" and LLVM has "ld64.lld".
    void run(const std::string& tool, const Arguments& arguments, const Path& folder) const;

    bool is_zig() const { return !zig_.empty(); }

    /// Changes when the toolchain does. For the keys of caches.
    std::string fingerprint() const;

private:
    Path zig_;
    Path llvm_folder_;
};

}  // namespace ingot
