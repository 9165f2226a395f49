#include "toolchain/build.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "support/embedded.h"
#include "support/error.h"
#include "toolchain/cache.h"
#include "toolchain/link.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

struct Compilation {
    std::string source;
    std::string object;
    Arguments flags;
    bool cached = false;  // it depends only on the embedded files, not on the model
};

Arguments compiler_flags(const Target& target, const InstructionSet& set) {
    // Contraction only inside an expression: kernels get their FMAs, and fusing two nodes changes no bit.
    Arguments flags = {"--target=" + triple_of(target),
                       "-std=c++20",
                       "-O2",
                       "-ffreestanding",
                       "-nostdinc",
                       "-I.",
                       "-Iruntime/freestanding",
                       "-fno-exceptions",
                       "-fno-rtti",
                       "-fno-threadsafe-statics",
                       "-fno-stack-protector",
                       "-fno-math-errno",
                       "-ffp-contract=on",
                       "-fwrapv",
                       "-fno-strict-aliasing",
                       "-ffunction-sections",
                       "-fdata-sections",
                       "-fno-ident",
                       "-funwind-tables",
                       "-w",
                       "-DINGOT_ISA=" + set.name,
                       fmt::format("-DINGOT_LANES={}", set.lanes)};
    if (target.system == System::kWindows) {
        flags.insert(flags.end(),
                     {"-mno-incremental-linker-compatible", "-fno-ms-compatibility", "-fno-delayed-template-parsing"});
    } else {
        flags.insert(flags.end(), {"-fPIC", "-fvisibility=hidden"});
    }
    flags.insert(flags.end(), set.flags.begin(), set.flags.end());
    return flags;
}

// The description comes before the weights, so that the first marker in the file is the real one.
std::string data_assembly(const LibrarySource& source, const Target& target) {
    const bool windows = target.system == System::kWindows;
    return fmt::format(R"(.section {1}
.incbin "description.bin"
.balign 4096
.globl {0}_weights
{2}
{0}_weights:
.incbin "weights.bin"
.zero 64
)",
                       source.name, windows ? ".ingot,\"dr\"" : ".ingot,\"aR\",@progbits",
                       windows ? "" : ".hidden " + source.name + "_weights");
}

void write_sources(const LibrarySource& source, const Path& folder) {
    for (const EmbeddedFile& file : embedded_files()) {
        write_file(folder / file.path, file.text);
    }
    for (const SourceUnit& unit : source.units) {
        write_file(folder / unit.file_name, unit.text);
    }
}

void write_data(const LibrarySource& source, const Target& target, const Path& folder) {
    std::vector<std::string_view> pieces;
    std::ranges::transform(source.weights, std::back_inserter(pieces), &Bytes::view);
    write_file(folder / "weights.bin", pieces);
    write_file(folder / "description.bin",
               fmt::format("{}{:016}{}", kDescriptionMarker, source.description.size(), source.description));
    write_file(folder / "data.s", data_assembly(source, target));
}

void compile(const Compilation& job, const Toolchain& toolchain, const Path& folder) {
    Arguments arguments = job.flags;
    arguments.insert(arguments.end(), {"-c", job.source, "-o", job.object});
    const auto make = [&] { toolchain.run("clang", arguments, folder); };
    if (job.cached) {
        make_or_reuse(toolchain.fingerprint() + join(arguments), folder / job.object, make);
    } else {
        make();
    }
}

void compile_all(const std::vector<Compilation>& jobs, const Toolchain& toolchain, const Path& folder,
                 const BuildOptions& options) {
    std::atomic<i64> next = 0;
    i64 done = 0;
    std::mutex reporting;
    const auto work = [&] {
        for (i64 index = next++; index < length(jobs); index = next++) {
            compile(jobs[index], toolchain, folder);
            if (const std::scoped_lock lock(reporting); options.progress) {
                options.progress(++done, length(jobs));
            }
        }
    };
    std::vector<std::future<void>> workers(std::clamp<i64>(std::thread::hardware_concurrency(), 1, length(jobs)));
    std::ranges::generate(workers, [&] { return std::async(std::launch::async, work); });
    std::ranges::for_each(workers, &std::future<void>::get);
}

}  // namespace

std::vector<Path> build_library(const LibrarySource& source, const Toolchain& toolchain, const BuildOptions& options) {
    const TemporaryFolder temporary;
    const Path& folder = temporary.path();
    write_sources(source, folder);
    write_data(source, options.target, folder);
    if (!options.source_folder.empty()) {
        write_sources(source, options.source_folder);
    }

    std::vector<Compilation> jobs = {
        {.source = "data.s", .object = "data.o", .flags = {"--target=" + triple_of(options.target)}},
        {.source = "runtime/runtime.cpp",
         .object = "runtime.o",
         .flags = compiler_flags(options.target, baseline_of(options.target)),
         .cached = true},
    };
    for (const SourceUnit& unit : source.units) {
        jobs.push_back({.source = unit.file_name,
                        .object = unit.file_name + ".o",
                        .flags = compiler_flags(options.target, unit.instruction_set)});
    }
    compile_all(jobs, toolchain, folder, options);

    LinkJob link{.target = options.target,
                 .folder = folder,
                 .file_name = to_utf8(options.output.filename()),
                 .exports = source.exports};
    std::ranges::transform(jobs, std::back_inserter(link.objects), &Compilation::object);
    std::vector<Path> made = link_shared_library(link, toolchain);
    write_file(made.emplace_back(folder / "out" / (source.name + ".h")), source.header);

    std::vector<Path> published;
    for (const Path& file : made) {
        publish_file(file, published.emplace_back(options.output.parent_path() / file.filename()));
    }
    return published;
}

}  // namespace ingot
