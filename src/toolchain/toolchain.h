#pragma once

#include <string>
#include <vector>

#include "support/files.h"

namespace ingot {

using Arguments = std::vector<std::string>;

/// Clang and LLD: the `zig` executable of the `ziglang` package, or a plain LLVM. The user's PATH is never searched.
class Toolchain {
public:
    /// Uses `folder` if it is not empty, and otherwise the `ziglang` package that is installed beside Ingot.
    explicit Toolchain(const Path& folder);

    /// Runs "clang", "ld.lld", "lld-link" or "ar" in `folder`, and throws if it fails. Thread-safe.
    void run(const std::string& tool, const Arguments& arguments, const Path& folder) const;

    /// Changes when the toolchain does. For the keys of caches.
    std::string fingerprint() const;

private:
    Path zig_;
    Path llvm_folder_;
};

}  // namespace ingot
