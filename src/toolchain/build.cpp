#include "toolchain/build.h"

#include <algorithm>
#include <ranges>

#include "support/code_writer.h"
#include "support/embedded.h"
#include "support/system.h"
#include "toolchain/cmake_package.h"
#include "toolchain/compilation.h"
#include "toolchain/gpu_texts.h"
#include "toolchain/link.h"

namespace ingot {
namespace {

constexpr const char* kDataHeader = "library.data.h";

void write_pieces(const Path& path, const std::vector<Bytes>& pieces) {
    std::vector<std::string_view> views;
    std::ranges::transform(pieces, std::back_inserter(views), &Bytes::view);
    write_file(path, views);
}

/// The description and the weights, as a header for one of the units: a unit of their own would cost another process.
/// The description comes first, so that the first marker in the file is the real one.
std::string data_header(const LibrarySource& source, const Target& target) {
    const std::string symbol = (target.system == System::kMacos ? "_" : "") + source.name + "_weights";
    std::string assembly = ".section .ingot,\"dr\"\n";
    if (target.system == System::kLinux) {
        assembly = fmt::format(".section .ingot,\"aR\",@progbits\n.hidden {}\n", symbol);
    } else if (target.system == System::kMacos) {
        assembly = fmt::format(".section __TEXT,__ingot,regular,no_dead_strip\n.private_extern {}\n", symbol);
    }
    assembly += fmt::format(".incbin \"description.bin\"\n.balign 4096\n.globl {0}\n{0}:\n", symbol);
    assembly += source.weight_file.empty() ? ".incbin \"weights.bin\"\n" : "";
    return fmt::format("__asm__({});\n", string_literal(assembly + ".zero 64\n.text\n"));
}

/// Lists what has to be compiled for a library.
class Plan {
public:
    Plan(const LibrarySource& source, const BuildOptions& options)
        : source_(source),
          target_(options.target),
          sanitizer_(options.sanitizer),
          is_static_(names_static_library(options.output)),
          data_(data_header(source, target_)) {
        // The last unit, which has the schedule, gets the weights. It may take longest, so it starts first.
        for (const SourceUnit& unit : std::views::reverse(source.units)) {
            add(unit.file_name, unit.text, unit.instruction_set);
            jobs_.back().cached = unit.reusable && !is_static_;
        }
        force_include(jobs_.front(), kDataHeader, data_);
        add_runtime(source.gpu.options.any() ? "runtime/gpu/runtime.cpp" : "runtime/runtime.cpp", baseline_of(target_));
        if (target_.architecture == Architecture::kX64) {
            add_runtime("runtime/known_answers_avx2.cpp", choose_instruction_sets(target_, "avx2").front());
            add_runtime("runtime/known_answers_avx512.cpp", choose_instruction_sets(target_, "avx512").front());
        }
        if (target_ == Target{.system = System::kWindows, .architecture = Architecture::kX64}) {
            add_runtime("runtime/float_marker.cpp", baseline_of(target_));
        }
    }

    const std::vector<Compilation>& jobs() const { return jobs_; }

private:
    static void force_include(Compilation& job, std::string_view path, std::string_view text) {
        job.flags.insert(job.flags.end(), {"-include", std::string(path)});
        add_with_includes(job.sources, path, text);
    }

    void add(std::string_view path, std::string_view text, const InstructionSet& set) {
        Compilation& job =
            jobs_.emplace_back(Compilation{.main_file = std::string(path), .flags = compiler_flags(target_, set)});
        add_with_includes(job.sources, path, text);
        job.flags.insert(job.flags.end(), sanitizer_.begin(), sanitizer_.end());
        if (is_static_) {
            // Renaming the namespace gives every C++ symbol the prefix, so static libraries of any releases can meet.
            const std::string prefix = source_.name + "_ingot";
            job.flags.insert(job.flags.end(), {"-Dingot=" + prefix, "-DINGOT_STATIC_PREFIX=" + prefix});
            force_include(job, "runtime/own_names.h", embedded_text("runtime/own_names.h"));
        }
    }

    void add_runtime(std::string_view path, const InstructionSet& set) {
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

void keep_sources(const std::vector<Compilation>& jobs, const Path& folder) {
    Sources all;
    for (const Compilation& job : jobs) {
        all.insert(job.sources.begin(), job.sources.end());
    }
    for (const auto& [path, text] : all) {
        write_file(folder / path, text);
    }
}

/// Puts the GPU's kernels into an object as text, and returns its name. The PTX is in `folder` already.
std::string compile_gpu_texts(const GpuSource& source, const Toolchain& toolchain, const BuildOptions& options,
                              const Path& folder) {
    const std::string text = gpu_text_definitions(source, folder);
    constexpr const char* kFileName = "gpu-texts.cpp";
    const Compilation job{.sources = {{kFileName, text}},
                          .main_file = kFileName,
                          .flags = compiler_flags(options.target, baseline_of(options.target))};
    compile_all({job}, toolchain, folder, {});
    if (!options.source_folder.empty() && source.options.cuda) {
        const std::string ptx = ptx_compilation(source).object();
        write_file(options.source_folder / ptx, map_file(folder / ptx).view());
    }
    if (!options.source_folder.empty() && source.options.opencl) {
        write_file(options.source_folder / "gpu-kernels.cl", opencl_text(source));
    }
    return job.object();
}

std::vector<Path> compile_and_link(const LibrarySource& source, const Toolchain& toolchain, const BuildOptions& options,
                                   const Path& folder) {
    const Plan plan(source, options);
    std::vector<Compilation> jobs = plan.jobs();
    if (source.gpu.options.cuda) {
        jobs.insert(jobs.begin(), ptx_compilation(source.gpu));
    }
    if (!options.source_folder.empty()) {
        keep_sources(jobs, options.source_folder);
    }
    write_file(folder / "description.bin",
               fmt::format("{}{:016}{}", kDescriptionMarker, source.description.size(), source.description));
    if (source.weight_file.empty()) {
        write_pieces(folder / "weights.bin", source.weights);
    }
    compile_all(jobs, toolchain, folder, options.progress);

    LinkJob link{.target = options.target,
                 .folder = folder,
                 .name = source.name,
                 .file_name = to_utf8(options.output.filename()),
                 .exports = source.exports,
                 .sanitized = !options.sanitizer.empty()};
    std::ranges::transform(plan.jobs(), std::back_inserter(link.objects), &Compilation::object);
    if (source.gpu.options.any()) {
        link.objects.push_back(compile_gpu_texts(source.gpu, toolchain, options, folder));
    }
    return link_library(link, toolchain);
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

std::vector<Path> build_library(const LibrarySource& source, const Toolchain& toolchain, const BuildOptions& options) {
    INGOT_ASSERT(!source.units.empty());
    check_output(options.output);
    const InterruptionScope interruptions;
    const TemporaryFolder work;
    const std::vector<Path> linked = compile_and_link(source, toolchain, options, work.path());

    Outputs outputs(options.output);
    for (const Path& file : linked) {
        publish_file(file, outputs.add(file.filename()));
    }
    if (!source.weight_file.empty()) {
        write_pieces(outputs.add(path_from_utf8(source.weight_file)), source.weights);
    }
    write_file(outputs.add(source.name + ".h"), source.header);
    outputs.add_merged(source.name + "Config.cmake", [&](std::string_view earlier) {
        return cmake_package(source.name, options.target, to_utf8(options.output.filename()), earlier);
    });
    return outputs.publish();
}

}  // namespace ingot
