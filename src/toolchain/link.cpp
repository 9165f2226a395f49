#include "toolchain/link.h"

#include "support/cache.h"
#include "support/text.h"
#include "toolchain/patches.h"

namespace ingot {
namespace {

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
        const Arguments stubs =
            mapped(words_of(job_.target.libraries), [&](const std::string& library) { return elf_stub(library); });
        run_on_objects("ld.lld", joined({{"-shared", job_.sanitized ? "-zundefs" : "-zdefs", "-znoexecstack", "-znow",
                                          "-Bsymbolic", "--gc-sections", "--eh-frame-hdr", "--hash-style=both",
                                          job_.sanitized ? "--discard-locals" : "--strip-all", "--threads=1",
                                          "--soname=" + job_.file_name, "-o", output_},
                                         stubs}));
    }

    void link_pe() const {
        const std::string machine = "/machine:" + job_.target.processor;
        write_file(job_.folder / "version.res", version_resource(job_.name, job_.file_name, job_.product));
        write_file(job_.folder / "exports.rsp",
                   join(job_.exports, "\n", [](const std::string& name) { return "/export:" + name; }));
        run_on_objects("lld-link", {"/dll", "/noentry", "/nodefaultlib", "/Brepro", "/dynamicbase", "/nxcompat",
                                    "/guard:cf", "/threads:1", machine, "/out:" + output_, "@exports.rsp",
                                    "version.res", kernel32_stub(machine)});
    }

    void link_mach_o() const {
        const std::string install_name = "@rpath/" + job_.file_name;
        if (toolchain_.is_zig()) {
            run_on_objects("build-lib",
                           {"-dynamic", "-target", fmt::format("{}-macos.11.0", split(job_.target.triple, "-")[0]),
                            "-fno-compiler-rt", "-fno-ubsan-rt", "-fstrip", "-dead_strip",
                            "-headerpad_max_install_names", "--name", "library", "--cache-dir", "zig-cache",
                            "--global-cache-dir", "zig-cache", "-femit-bin=" + output_, "-install_name", install_name});
            // zig exports these. Apple's linker would then bind a program's own reference to the library, and fail.
            for (const char* symbol : {"___dso_handle", "__mh_dylib_header"}) {
                remove_export(job_.folder / path_from_utf8(output_), symbol);
            }
        } else {
            run_on_objects("ld64.lld", {"-dylib", "-arch", job_.target.processor, "-platform_version", "macos", "11.0",
                                        "11.0", "-x", "-dead_strip", "-headerpad_max_install_names", "-install_name",
                                        install_name, "-o", output_, system_stub()});
        }
    }

private:
    std::vector<std::string> imports() const { return words_of(job_.target.imports); }

    void run_on_objects(const std::string& tool, Arguments arguments) const {
        if (tool != "ar") {
            arguments.insert(arguments.end(), job_.target.link_flags.begin(), job_.target.link_flags.end());
        }
        arguments.insert(arguments.end(), job_.objects.begin(), job_.objects.end());
        toolchain_.run(tool, arguments, job_.folder);
    }

    /// Makes `file` from `source`, or takes it from the cache.
    std::string stub(const std::string& file, const std::string& source, const std::function<void()>& make) const {
        make_or_reuse(toolchain_.fingerprint() + job_.target.triple + file + source, job_.folder / file, make);
        return file;
    }

    std::string elf_stub(const std::string& library) const {
        const std::string source = join(imports(), "", [](const std::string& name) {
            return fmt::format(".globl {0}\n.type {0}, %function\n{0}: nop\n", name);
        });
        return stub(library, source, [&] {
            write_file(job_.folder / "stub.s", source);
            toolchain_.run("clang", {"--target=" + job_.target.triple, "-c", "stub.s", "-o", "stub.o"}, job_.folder);
            toolchain_.run("ld.lld", {"-shared", "-soname", library, "stub.o", "-o", library}, job_.folder);
        });
    }

    std::string kernel32_stub(const std::string& machine) const {
        const auto row = [](const std::string& name) {
            const std::size_t suffix = name.find('@');
            return suffix == std::string::npos ? name : fmt::format("_{} EXPORTAS {}", name, name.substr(0, suffix));
        };
        const std::string source = fmt::format("LIBRARY kernel32.dll\nEXPORTS\n{}\n", join(imports(), "\n", row));
        return stub("kernel32.lib", source, [&] {
            write_file(job_.folder / "kernel32.def", source);
            toolchain_.run("lld-link", {"/def:kernel32.def", machine, "/out:kernel32.lib"}, job_.folder);
        });
    }

    /// zig brings its own description of libSystem; a plain LLVM has none.
    std::string system_stub() const {
        const std::string symbols = join(imports(), ", _");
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
    } else if (job.target.format() == Format::kElf) {
        linker.link_elf();
    } else if (job.target.format() == Format::kMachO) {
        linker.link_mach_o();
    } else {
        linker.link_pe();
        return {library, Path(library).replace_extension(".lib")};
    }
    return {library};
}

}  // namespace ingot
