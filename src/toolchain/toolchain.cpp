#include "toolchain/toolchain.h"

#include "support/error.h"
#include "support/system.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

Path program_in(const Path& folder, const std::string& name) {
#ifdef _WIN32
    return folder / (name + ".exe");
#else
    return folder / name;
#endif
}

/// The executable is PACKAGE/bin/ingot. The zip has `ziglang` in the package; a wheel and the build tree, beside it.
Path own_ziglang() {
    const Path package = executable_path().parent_path().parent_path();
    return (is_file(program_in(package / "ziglang", "zig")) ? package : package.parent_path()) / "ziglang";
}

/// Throws `Error` where the machine is at fault, and `InternalError` where the generated code must be.
void report_failure(const std::string& tool, const Arguments& arguments, const Path& folder,
                    const ProcessResult& result) {
    for (const char* cause : {"No space left on device", "no space on device", "not enough space", "NoSpaceLeft",
                              "quota exceeded", "File too large"}) {
        if (result.output.find(cause) != std::string::npos) {
            fail("{} ran out of disk space in {}; free some, or set TMPDIR to another folder", tool,
                 quoted_path(folder.parent_path()));
        }
    }
    if (result.status > 128) {
        fail("{} was ended by signal {}; it may have run out of memory or disk space", tool, result.status - 128);
    }
    fail<InternalError>("{} {} failed:\n{}", tool, join(arguments, " "), result.output.substr(0, 4000));
}

}  // namespace

Toolchain::Toolchain(const Path& folder) {
    // The Python package says where `ziglang` is if that is not beside it, as in an environment that extends another.
    const Path named = folder.empty() ? path_from_environment("INGOT_ZIGLANG") : folder;
    const Path home = named.empty() ? own_ziglang() : fs::absolute(named);
    if (is_file(program_in(home, "zig"))) {
        zig_ = program_in(home, "zig");
        return;
    }
    for (const Path& candidate : {home, home / "bin"}) {
        if (is_file(program_in(candidate, "clang"))) {
            llvm_folder_ = candidate;
            return;
        }
    }
    fail(
        "there is no zig or clang in {}; install the package ingot-compiler again, unpack the whole of the zip, or "
        "give --toolchain an LLVM folder",
        quoted_path(home));
}

void Toolchain::run(const std::string& tool, const Arguments& arguments, const Path& folder) const {
    Arguments command = zig_.empty() ? Arguments{to_utf8(program_in(llvm_folder_, tool == "ar" ? "llvm-ar" : tool))}
                                     : Arguments{to_utf8(zig_), tool};
    command.insert(command.end(), arguments.begin(), arguments.end());
    if (const ProcessResult result = run_process(command, folder); result.status != 0) {
        report_failure(tool, arguments, folder, result);
    }
}

std::string Toolchain::fingerprint() const {
    const Path file = system_path(is_zig() ? zig_ : program_in(llvm_folder_, "clang"));
    return fmt::format("{} {} ", fs::file_size(file),
                       static_cast<i64>(fs::last_write_time(file).time_since_epoch().count()));
}

}  // namespace ingot
