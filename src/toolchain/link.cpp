#include "toolchain/link.h"

#include "support/embedded.h"
#include "toolchain/cache.h"
#include "toolchain/patches.h"
#include "toolchain/version_resource.h"

namespace ingot {
namespace {

/// The system's functions that the runtime declares, each on a line that starts with `marker`.
std::vector<std::string> imported_names(std::string_view marker, std::initializer_list<std::string_view> files) {
    std::vector<std::string> names;
    const std::string start = fmt::format("\n{} ", marker);
    for (const std::string_view file : files) {
        const std::string_view text = embedded_text(file);
        for (std::size_t at = text.find(start); at != std::string_view::npos; at = text.find(start, at + 1)) {
            const std::size_t end = text.find('(', at);
            const std::size_t begin = text.find_last_of(" *", end) + 1;
            names.emplace_back(text.substr(begin, end - begin));
        }
    }
    return names;
}

class Linker {
public:
    Linker(const LinkJob& job, const Toolchain& toolchain)
        : job_(job), toolchain_(toolchain), output_("out/" + job.file_name) {}

    void archive() const {
        if (job_.target.system == System::kWindows) {
            for (const std::string& object : job_.objects) {
                stamp_with_hash(job_.folder / object);
            }
        }
        run_on_objects("ar", {"rcsD", output_});
    }

    void link_elf() const {
        // Before glibc 2.34, threads and dlopen were in libraries of their own. musl answers to all three names.
        run_on_objects(
            "ld.lld", {"-shared", job_.sanitized ? "-zundefs" : "-zdefs", "-znoexecstack", "-znow", "-Bsymbolic",
                       "--gc-sections", "--eh-frame-hdr", "--hash-style=both",
                       job_.sanitized ? "--discard-locals" : "--strip-all", "--threads=1", "--soname=" + job_.file_name,
                       "-o", output_, elf_stub("libc.so.6"), elf_stub("libpthread.so.0"), elf_stub("libdl.so.2")});
    }

    void link_pe() const {
        const std::string machine = is_arm() ? "/machine:arm64" : "/machine:x64";
        write_file(job_.folder / "version.res", version_resource(job_.name, job_.file_name));
        write_file(job_.folder / "exports.rsp",
                   join(job_.exports, "\n", [](const std::string& name) { return "/export:" + name; }));
        run_on_objects("lld-link", {"/dll", "/noentry", "/nodefaultlib", "/Brepro", "/dynamicbase", "/highentropyva",
                                    "/nxcompat", "/guard:cf", is_arm() ? "/cetcompat:no" : "/cetcompat", "/threads:1",
                                    machine, "/out:" + output_, "@exports.rsp", "version.res", kernel32_stub(machine)});
    }

    void link_mach_o() const {
        const std::string install_name = "@rpath/" + job_.file_name;
        if (toolchain_.is_zig()) {
            run_on_objects("build-lib",
                           {"-dynamic", "-target", is_arm() ? "aarch64-macos.11.0" : "x86_64-macos.11.0",
                            "-fno-compiler-rt", "-fno-ubsan-rt", "-fstrip", "-dead_strip",
                            "-headerpad_max_install_names", "--name", "library", "--cache-dir", "zig-cache",
                            "--global-cache-dir", "zig-cache", "-femit-bin=" + output_, "-install_name", install_name});
            // zig exports these. Apple's linker would then bind a program's own reference to the library, and fail.
            for (const char* symbol : {"___dso_handle", "__mh_dylib_header"}) {
                remove_export(job_.folder / path_from_utf8(output_), symbol);
            }
        } else {
            run_on_objects("ld64.lld", {"-dylib", "-arch", is_arm() ? "arm64" : "x86_64", "-platform_version", "macos",
                                        "11.0", "11.0", "-x", "-dead_strip", "-headerpad_max_install_names",
                                        "-install_name", install_name, "-o", output_, system_stub()});
        }
    }

private:
    bool is_arm() const { return job_.target.architecture == Architecture::kArm64; }

    void run_on_objects(const std::string& tool, Arguments arguments) const {
        arguments.insert(arguments.end(), job_.objects.begin(), job_.objects.end());
        toolchain_.run(tool, arguments, job_.folder);
    }

    /// Makes `file` from `source`, or takes it from the cache.
    std::string stub(const std::string& file, const std::string& source, const std::function<void()>& make) const {
        make_or_reuse(toolchain_.fingerprint() + triple_of(job_.target) + file + source, job_.folder / file, make);
        return file;
    }

    std::string elf_stub(const std::string& library) const {
        const std::string source = join(
            imported_names("INGOT_LIBC", {"runtime/libc.h", "runtime/os_linux.cpp", "runtime/gpu/loader.cpp"}), "",
            [](const std::string& name) { return fmt::format(".globl {0}\n.type {0}, %function\n{0}: ret\n", name); });
        return stub(library, source, [&] {
            write_file(job_.folder / "stub.s", source);
            toolchain_.run("clang", {"--target=" + triple_of(job_.target), "-c", "stub.s", "-o", "stub.o"},
                           job_.folder);
            toolchain_.run("ld.lld", {"-shared", "-soname", library, "stub.o", "-o", library}, job_.folder);
        });
    }

    std::string kernel32_stub(const std::string& machine) const {
        const std::string source = fmt::format(
            "LIBRARY kernel32.dll\nEXPORTS\n{}\n",
            join(imported_names("INGOT_KERNEL32", {"runtime/os_windows.cpp", "runtime/gpu/loader.cpp"}), "\n"));
        return stub("kernel32.lib", source, [&] {
            write_file(job_.folder / "kernel32.def", source);
            toolchain_.run("lld-link", {"/def:kernel32.def", machine, "/out:kernel32.lib"}, job_.folder);
        });
    }

    /// zig brings its own description of libSystem; a plain LLVM has none.
    std::string system_stub() const {
        const std::string symbols = join(
            imported_names("INGOT_LIBC", {"runtime/libc.h", "runtime/os_macos.cpp", "runtime/gpu/loader.cpp"}), ", _");
        write_file(job_.folder / "libSystem.tbd", fmt::format(R"(--- !tapi-tbd
tbd-version: 4
targets: [x86_64-macos, arm64-macos]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [x86_64-macos, arm64-macos]
    symbols: [dyld_stub_binder, ___chkstk_darwin, _bzero, ___bzero, _{}]
...
)",
                                                              symbols));
        return "libSystem.tbd";
    }

    const LinkJob& job_;
    const Toolchain& toolchain_;
    std::string output_;
};

}  // namespace

std::vector<Path> link_library(const LinkJob& job, const Toolchain& toolchain) {
    const Path library = job.folder / "out" / path_from_utf8(job.file_name);
    std::error_code ignored;  // the linker reports it
    std::filesystem::create_directory(library.parent_path(), ignored);
    const Linker linker(job, toolchain);
    if (names_static_library(library)) {
        linker.archive();
    } else if (job.target.system == System::kLinux) {
        linker.link_elf();
    } else if (job.target.system == System::kMacos) {
        linker.link_mach_o();
    } else {
        linker.link_pe();
        return {library, Path(library).replace_extension(".lib")};
    }
    return {library};
}

}  // namespace ingot
