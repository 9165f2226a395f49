// What Ingot needs of the operating system beyond the standard library. One system_*.cpp has it for each.
#pragma once

#include <memory>
#include <system_error>
#include <vector>

#include "support/error.h"
#include "support/files.h"

namespace ingot {

/// Call it first in `main`. Makes the console show UTF-8, and returns the arguments after the program's name in UTF-8.
std::vector<std::string> start_program(int count, char** arguments);

/// The spelling of `path` for a call to the system. On Windows it lifts the limit of 260 characters.
Path system_path(const Path& path);

/// Empty if the variable is not set.
Path path_from_environment(const char* variable);

/// Renames within a file system, in one step.
std::error_code replace_file(const Path& source, const Path& destination);

/// Whether a running program keeps the file from being replaced, as Windows does for a loaded DLL.
bool is_in_use(const Path& file);

/// Whether it belongs to another user, or lets one write. Never so on Windows, where a profile is private as a whole.
bool others_can_write(const Path& folder);

/// Other processes that ask for the same folder wait while the result lives. Does nothing where locks do not work.
std::shared_ptr<void> lock_folder(const Path& folder);

/// Postpones Ctrl-C and its kin to the end of the scope, so that destructors can clean up first.
/// Meanwhile `run_process` ends its child and throws, and `write_file` throws.
class InterruptionScope {
public:
    InterruptionScope();
    InterruptionScope(const InterruptionScope&) = delete;
    InterruptionScope& operator=(const InterruptionScope&) = delete;
    ~InterruptionScope();
};

bool is_interrupted();

inline void check_interruption() {
    if (is_interrupted()) {
        fail("interrupted");
    }
}

}  // namespace ingot
