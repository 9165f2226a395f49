#include "toolchain/build.h"

#include <ranges>

#include "contract/files.h"
#include "support/code_writer.h"
#include "support/embedded.h"
#include "support/system.h"
#include "support/text.h"
#include "toolchain/cmake_package.h"
#include "toolchain/compilation.h"
#include "toolchain/gpu_texts.h"
#include "toolchain/link.h"
#include "toolchain/outputs.h"
#include "toolchain/web_module.h"

namespace ingot {
namespace {

// How the files of a compile are told from the user's own.

/// The user's own library has a description too if it holds a static one of Ingot's, but not these.
bool has_own_export(std::string_view content) {
    return contains(content, "ingot_library") || contains(content, "ingot_vision_create");
}

std::string_view first_line(std::string_view content) { return content.substr(0, content.find('\n')); }

const FileKind kSharedLibrary = {"a shared library", [](std::string_view content) {
                                     return !is_archive(content) && contains(content, runtime::kDescriptionMarker) &&
                                            has_own_export(content);
                                 }};

const FileKind kStaticLibrary = {"a static library", [](std::string_view content) {
                                     return is_archive(content) && contains(content, runtime::kDescriptionMarker);
                                 }};

const FileKind kImportLibrary = {"an import library", [](std::string_view content) {
                                     return is_archive(content) && contains(content, "__IMPORT_DESCRIPTOR_") &&
                                            has_own_export(content) && !contains(content, runtime::kDescriptionMarker);
                                 }};

const FileKind kWeightFile = {"a weight file",
                              [](std::string_view content) { return content.starts_with("Ingot weights "); }};

const FileKind kHeader = {"a header", [](std::string_view content) {
                              return contains(first_line(content), ": compiled by Ingot ") ||
                                     contains(first_line(content), "the library that `ingot vision` makes");
                          }};

const FileKind kCmakePackage = {"a CMake package", [](std::string_view content) {
                                    return contains(first_line(content), "# Made by Ingot; format ");
                                }};

constexpr const char* kDataHeader = "library.data.h";

void write_pieces(const Path& path, const std::vector<Bytes>& pieces) {
    write_file(path, mapped(pieces, &Bytes::view));
}

/// The description and the weights, as a header for one of the units: a unit of their own would cost another process.
/// The description comes first, so that the first marker in the file is the real one.
std::string data_header(const LibrarySource& source, const Target& target) {
    const bool has_underscores = target.format() == Format::kMachO || target.processor == "x86";
    const std::string symbol = (has_underscores ? "_" : "") + source.name + "_weights";
    std::string assembly = ".section .ingot,\"dr\"\n";
    if (target.format() == Format::kElf) {
        assembly = fmt::format(".section .ingot,\"aR\",%progbits\n.hidden {}\n", symbol);
    } else if (target.format() == Format::kMachO) {
        assembly = fmt::format(".section __TEXT,__ingot,regular,no_dead_strip\n.private_extern {}\n", symbol);
    }
    assembly += fmt::format(".incbin \"description.bin\"\n.balign 4096\n.globl {0}\n{0}:\n", symbol);
    assembly += source.weight_file.empty() ? ".incbin \"weights.bin\"\n" : "";
    return fmt::format("__asm__({});\n", string_literal(assembly + ".zero 64\n.text\n"));
}

/// Lists what has to be compiled for a library.
class Jobs {
public:
    Jobs(const LibrarySource& source, const BuildOptions& options)
        : source_(source),
          target_(options.target),
          sanitizer_(options.sanitizer),
          is_static_(names_static_library(options.output)),
          data_(data_header(source, target_)) {
        // The last unit, which has the schedule, gets the weights. It may take longest, so it starts first.
        for (const SourceUnit& unit : std::views::reverse(source.units)) {
            add(unit.file_name, unit.text, unit.variant);
            jobs_.back().cached = unit.reusable && !is_static_;
        }
        if (target_.format() != Format::kWasm) {
            force_include(jobs_.front(), kDataHeader, data_);
        }
        add_runtime(source.gpu.options.any() ? "runtime/runtime_gpu.cpp" : "runtime/runtime.cpp", target_.baseline());
        for (const Target::Unit& unit : target_.units) {
            add_runtime(unit.path, choose_variants(target_, unit.variant).front());
        }
        if (is_dll()) {
            add_runtime("runtime/os/load_configuration.cpp", target_.baseline());
        }
    }

    const std::vector<Compilation>& all() const { return jobs_; }

private:
    bool is_dll() const { return target_.system == System::kWindows && !is_static_; }

    static void force_include(Compilation& job, std::string_view path, std::string_view text) {
        job.flags.insert(job.flags.end(), {"-include", std::string(path)});
        add_with_includes(job.sources, path, text);
    }

    void add(std::string_view path, std::string_view text, const Variant& set) {
        Compilation& job =
            jobs_.emplace_back(Compilation{.main_file = std::string(path), .flags = compiler_flags(target_, set)});
        add_with_includes(job.sources, path, text);
        job.flags.insert(job.flags.end(), sanitizer_.begin(), sanitizer_.end());
        if (is_dll()) {  // in a static library, the checks would need symbols of the program's C runtime
            job.flags.insert(job.flags.end(), {"-Xclang", "-cfguard"});
        }
        if (is_static_) {
            // Renaming the namespace gives every C++ symbol the prefix, so static libraries of any releases can meet.
            const std::string prefix = source_.name + "_ingot";
            job.flags.insert(job.flags.end(), {"-Dingot=" + prefix, "-DINGOT_STATIC_PREFIX=" + prefix});
            force_include(job, "runtime/core/own_names.h", embedded_text("runtime/core/own_names.h"));
        }
    }

    void add_runtime(std::string_view path, const Variant& set) {
        add(path, embedded_text(path), set);
        jobs_.back().cached = !is_static_;
    }

    const LibrarySource& source_;
    Target target_;
    Arguments sanitizer_;
    bool is_static_;
    std::string data_;
    std::vector<Compilation> jobs_;
};

void keep_sources(const std::vector<Compilation>& jobs, const GpuSource& gpu, SourceFolder& kept) {
    for (const Compilation& job : jobs) {
        for (const auto& [path, text] : job.sources) {
            kept.add(path, text);
        }
    }
    if (gpu.options.cuda) {
        kept.add(ptx_compilation(gpu).object(), "");  // so that its place is checked with the others
    }
    if (gpu.options.opencl) {
        kept.add("gpu-kernels.cl", opencl_text(gpu));
    }
    kept.write();
}

/// Puts the GPU's kernels into an object as text, and returns its name. The PTX is in `folder` already.
std::string compile_gpu_texts(const GpuSource& source, const Toolchain& toolchain, const BuildOptions& options,
                              const Path& folder) {
    const std::string text = gpu_text_definitions(source, folder);
    constexpr const char* kFileName = "gpu-texts.cpp";
    const Compilation job{.sources = {{kFileName, text}},
                          .main_file = kFileName,
                          .flags = compiler_flags(options.target, options.target.baseline())};
    compile_all({job}, toolchain, folder, 1, {});
    return job.object();
}

std::vector<Path> compile_and_link(const LibrarySource& source, const Toolchain& toolchain, const BuildOptions& options,
                                   SourceFolder& kept, const Path& folder) {
    const Jobs listed(source, options);
    std::vector<Compilation> jobs = listed.all();
    if (source.gpu.options.cuda) {
        jobs.insert(jobs.begin(), ptx_compilation(source.gpu));
    }
    if (kept.is_wanted()) {
        keep_sources(jobs, source.gpu, kept);
    }
    const bool is_wasm = options.target.format() == Format::kWasm;
    const std::string description =
        fmt::format("{}{:016}{}", runtime::kDescriptionMarker, source.description.size(), source.description);
    write_file(folder / "description.bin", description);
    if (source.weight_file.empty() && !is_wasm) {
        write_pieces(folder / "weights.bin", source.weights);
    }
    compile_all(jobs, toolchain, folder, options.jobs, options.progress);
    if (source.gpu.options.cuda) {
        kept.add(jobs.front().object(), map_file(folder / jobs.front().object()).view());
        kept.write();
    }

    LinkJob link{.target = options.target,
                 .folder = folder,
                 .name = source.name,
                 .file_name = to_utf8(options.output.filename()),
                 .exports = source.exports,
                 .objects = mapped(listed.all(), &Compilation::object),
                 .sanitized = !options.sanitizer.empty(),
                 .product = options.product};
    if (source.gpu.options.any()) {
        link.objects.push_back(compile_gpu_texts(source.gpu, toolchain, options, folder));
    }
    return is_wasm ? std::vector{link_web_module(link, source, description, toolchain)} : link_library(link, toolchain);
}

}  // namespace

Arguments sanitizer_flags(const std::string& name, const Target& target) {
    if (name.empty()) {
        return {};
    }
    if ((name != "address" && name != "thread") || target.system != System::kLinux) {
        fail<UsageError>("--sanitize takes address or thread, and only for Linux");
    }
    // The tail call with which a library unloads itself has another function's type on purpose.
    return {name == "address" ? "-fsanitize=address,undefined" : "-fsanitize=thread", "-fno-sanitize=function",
            "-fno-sanitize-recover=all", "-O1", "-gline-tables-only"};
}

void check_library_files(const std::string& name, const BuildOptions& options) {
    check_output_folder(options.output);
    const Path folder = options.output.parent_path();
    const bool is_static = names_static_library(options.output);
    const OverwriteRule& rule = options.overwrite;
    if (options.target.format() == Format::kWasm) {
        check_web_files(options.output, rule);
    } else {
        constexpr std::string_view kAnotherName = "give another --name or folder";
        rule.check(options.output, is_static ? kStaticLibrary : kSharedLibrary, "give -o another name");
        rule.check(folder / (name + ".h"), kHeader, kAnotherName);
        rule.check(folder / cmake_package_file(name), kCmakePackage, kAnotherName);
    }
    if (options.target.system == System::kWindows && !is_static) {
        rule.check(Path(options.output).replace_extension(".lib"), kImportLibrary,
                   "give -o another stem (--name keeps the functions' prefix)");
        check_product(options.product);
    } else if (options.product != Product()) {
        fail<UsageError>(
            "only a DLL holds --product-name, --product-version, --company and --copyright; leave them out for {}",
            quoted_path(options.output));
    }
    for (const Companion& companion : options.companions) {
        rule.check(folder / companion.name, companion.kind, "give -o another name");
    }
}

std::vector<Path> build_library(const LibrarySource& source, const Toolchain& toolchain, const BuildOptions& options,
                                SourceFolder& kept) {
    INGOT_ASSERT(!source.units.empty());
    check_library_files(source.name, options);
    if (!source.weight_file.empty()) {
        options.overwrite.check(options.output.parent_path() / path_from_utf8(source.weight_file), kWeightFile,
                                "give -o another name");
    }
    const InterruptionScope interruptions;
    const TemporaryFolder work;
    const std::vector<Path> linked = compile_and_link(source, toolchain, options, kept, work.path());

    Outputs outputs(options.output);
    for (const Path& file : linked) {
        outputs.add_copy(file);
    }
    if (!source.weight_file.empty()) {
        write_pieces(outputs.add(path_from_utf8(source.weight_file)), source.weights);
    }
    if (options.target.format() == Format::kWasm) {
        add_script_and_types(source.web, options.output, outputs);
    } else {
        write_file(outputs.add(source.name + ".h"), source.header);
        outputs.add_merged(cmake_package_file(source.name), [&](std::string_view earlier) {
            return cmake_package(source.name, options.target, to_utf8(options.output.filename()), earlier);
        });
    }
    for (const Companion& companion : options.companions) {
        write_file(outputs.add(companion.name), companion.content);
    }
    return outputs.publish();
}

}  // namespace ingot
