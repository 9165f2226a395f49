#include "toolchain/toolchain.h"

#include "support/error.h"
#include "support/process.h"

namespace ingot {

namespace fs = std::filesystem;

Toolchain::Toolchain(const Path& folder) {
    // The executable is SITE/ingot/bin/ingot, in an installed wheel and in the build tree alike.
    const Path home =
        folder.empty() ? executable_path().parent_path().parent_path().parent_path() / "ziglang" : fs::absolute(folder);
    if (fs::is_regular_file(home / "zig")) {
        zig_ = home / "zig";
        return;
    }
    for (const Path& candidate : {home, home / "bin"}) {
        if (fs::is_regular_file(candidate / "clang")) {
            llvm_folder_ = candidate;
            return;
        }
    }
    fail(
        "there is no zig or clang in {}; reinstall with `pip install ingot-compiler`, or give --toolchain an LLVM "
        "folder",
        in_quotes(to_utf8(home)));
}

void Toolchain::run(const std::string& tool, const Arguments& arguments, const Path& folder) const {
    Arguments command = zig_.empty() ? Arguments{to_utf8(llvm_folder_ / (tool == "ar" ? "llvm-ar" : tool))}
                                     : Arguments{to_utf8(zig_), tool};
    command.insert(command.end(), arguments.begin(), arguments.end());
    const ProcessResult result = run_process(command, folder);
    if (result.status > 128) {
        fail("{} was ended by signal {}; it may have run out of memory", tool, result.status - 128);
    }
    if (result.status != 0) {
        fail<InternalError>("{} {} failed:\n{}", tool, join(arguments, " "), result.output.substr(0, 4000));
    }
}

std::string Toolchain::fingerprint() const {
    const Path file = fs::canonical(zig_.empty() ? llvm_folder_ / "clang" : zig_);
    return fmt::format("{} {} {}", to_utf8(file), fs::file_size(file),
                       static_cast<i64>(fs::last_write_time(file).time_since_epoch().count()));
}

}  // namespace ingot
