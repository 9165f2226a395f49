#pragma once

#include <string>
#include <vector>

#include "support/files.h"

namespace ingot {

struct ProcessResult {
    int status = 0;      // 128 + the signal's number if one ended it
    std::string output;  // standard output and standard error together
};

enum class Environment : bool { kEmpty, kInherited };

/// Runs `command[0]`, a full path, in `folder`, and waits for it. Thread-safe.
/// On Linux and Windows the child ends with this process, however that ends.
ProcessResult run_process(const std::vector<std::string>& command, const Path& folder,
                          Environment environment = Environment::kEmpty);

}  // namespace ingot
