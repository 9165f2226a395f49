#include "toolchain/link.h"

#include "support/embedded.h"
#include "toolchain/cache.h"

namespace ingot {
namespace {

/// The functions that an os_*.cpp file declares, each on a line that starts with `marker`.
std::vector<std::string> imported_names(std::string_view file, std::string_view marker) {
    std::vector<std::string> names;
    const std::string_view text = embedded_text(file);
    const std::string start = fmt::format("\n{} ", marker);
    for (std::size_t at = text.find(start); at != std::string_view::npos; at = text.find(start, at + 1)) {
        const std::size_t end = text.find('(', at);
        const std::size_t begin = text.find_last_of(" *", end) + 1;
        names.emplace_back(text.substr(begin, end - begin));
    }
    return names;
}

std::vector<Path> link_elf(const LinkJob& job, const Toolchain& toolchain) {
    Arguments arguments = {"-shared",
                           "-z",
                           "defs",
                           "-z",
                           "noexecstack",
                           "-z",
                           "now",
                           "-Bsymbolic",
                           "--gc-sections",
                           "--eh-frame-hdr",
                           "--hash-style=both",
                           "--strip-all",
                           "-soname",
                           job.file_name,
                           "-o",
                           "out/" + job.file_name};
    arguments.insert(arguments.end(), job.objects.begin(), job.objects.end());
    // Before glibc 2.34 the threads were in a library of their own.
    for (const std::string library : {"libc.so.6", "libpthread.so.0"}) {
        make_or_reuse(toolchain.fingerprint() + triple_of(job.target) + library, job.folder / library, [&] {
            write_file(job.folder / "stub.c",
                       join(imported_names("runtime/os_linux.cpp", "INGOT_LIBC"), "",
                            [](const std::string& name) { return fmt::format("void {}(void) {{}}\n", name); }));
            toolchain.run(
                "clang",
                {"--target=" + triple_of(job.target), "-fPIC", "-fno-builtin", "-w", "-c", "stub.c", "-o", "stub.o"},
                job.folder);
            toolchain.run("ld.lld", {"-shared", "-soname", library, "stub.o", "-o", library}, job.folder);
        });
        arguments.push_back(library);
    }
    toolchain.run("ld.lld", arguments, job.folder);
    return {job.folder / "out" / path_from_utf8(job.file_name)};
}

std::vector<Path> link_pe(const LinkJob& job, const Toolchain& toolchain) {
    const std::string machine = "/machine:x64";
    write_file(job.folder / "kernel32.def", "LIBRARY kernel32.dll\nEXPORTS\n" +
                                                join(imported_names("runtime/os_windows.cpp", "INGOT_KERNEL32"), "\n") +
                                                "\n");
    toolchain.run("lld-link", {"/lib", "/def:kernel32.def", machine, "/out:kernel32.lib"}, job.folder);

    const Path library = job.folder / "out" / path_from_utf8(job.file_name);
    Arguments arguments = {"/dll",        "/noentry", "/nodefaultlib", "/Brepro", machine, "/out:out/" + job.file_name,
                           "kernel32.lib"};
    arguments.insert(arguments.end(), job.objects.begin(), job.objects.end());
    for (const std::string& name : job.exports) {
        arguments.push_back("/export:" + name);
    }
    toolchain.run("lld-link", arguments, job.folder);
    return {library, Path(library).replace_extension(".lib")};
}

}  // namespace

std::vector<Path> link_shared_library(const LinkJob& job, const Toolchain& toolchain) {
    std::filesystem::create_directory(job.folder / "out");
    return job.target.system == System::kWindows ? link_pe(job, toolchain) : link_elf(job, toolchain);
}

}  // namespace ingot
