#include "driver/compile.h"

#include <algorithm>
#include <future>

#include "codegen/gpu/emitters.h"
#include "codegen/library.h"
#include "driver/model_files.h"
#include "passes/passes.h"
#include "passes/placement.h"
#include "support/error.h"
#include "support/sha256.h"
#include "toolchain/build.h"

namespace ingot {
namespace {

void report(const CompileOptions& options, const std::string& stage, i64 done = 0, i64 total = 0) {
    if (options.progress) {
        options.progress(stage, done, total);
    }
}

void optimize(Model& model, const CompileOptions& options, const Path& graph_folder) {
    int count = 0;
    const auto after_pass = [&](const std::string& pass, const Model& current, double seconds) {
        report(options, pass);
        if (!options.source_folder.empty()) {
            write_file(graph_folder / fmt::format("{:02}_{}.txt", count++, identifier_from(pass)),
                       fmt::format("// {} took {:.3f} s\n{}", pass, seconds, *current.graph));
        }
    };
    run_passes(
        model,
        {.optimize = options.optimize, .exact = options.exact, .tiling = options.tiling, .after_pass = after_pass});
}

/// Takes the file's content, so that the passes can free each weight once they have packed it.
Model import_file(ModelFile&& given) {
    const ModelFile file = std::move(given);
    try {
        return onnx::import_model(file.proto, file.import);
    } catch (const Error& error) {
        fail("{}: {}", in_quotes(to_utf8(file.path)), error.what());
    }
}

/// A device wants other fusions and methods than the CPU, so the model goes through the passes again. Where both pack
/// a weight alike, the library holds it once.
void prepare_for_gpu(NamedModel& named, ModelFile file, CompileOptions options, const Path& graph_folder) {
    options.tiling = {.weights = options.tiling.weights, .for_gpu = true};
    named.placed_model = import_file(std::move(file));
    optimize(named.placed_model, options, graph_folder);
    named.placement = place_on_device(named.placed_model, gpu::has_kernel);
    if (!options.source_folder.empty()) {
        write_file(graph_folder / "placed.txt", to_string(*named.placed_model.graph));
    }
}

NamedModel prepare(ModelFile file, const CompileOptions& options) {
    std::future<std::string> digest =
        std::async(std::launch::async, [bytes = file.proto.file] { return sha256(bytes.view()); });
    NamedModel named{.name = file.name};
    const Path all_graphs = options.source_folder / "graphs";
    const Path graphs = options.models.size() > 1 ? all_graphs / named.name : all_graphs;
    if (options.gpu.any()) {
        prepare_for_gpu(named, file, options, graphs / "gpu");
    }
    named.model = import_file(std::move(file));
    optimize(named.model, options, graphs);
    named.model.source_sha256 = digest.get();
    return named;
}

/// With the user's own code in the library, an error of the compiler or the linker is most likely in that.
std::vector<Path> build_with_custom_code(const LibrarySource& source, const Toolchain& toolchain,
                                         const BuildOptions& options) {
    try {
        return build_library(source, toolchain, options);
    } catch (const InternalError& error) {
        const std::string_view message = error.what();
        fail("the code of a custom operator does not build; see docs/custom-operators.md for what it may use:\n{}",
             message.substr(message.find('\n') + 1));
    }
}

}  // namespace

CompileResult compile_model(const CompileOptions& options) {
    const Target target = choose_target(options.target, options.output);
    const CodegenOptions codegen{.name = library_name(options),
                                 .target = to_string(target),
                                 .tuning = options.optimize ? Tuning::kTuned : Tuning::kGeneral,
                                 .baseline = baseline_of(target),
                                 .instruction_sets = choose_instruction_sets(target, options.cpu),
                                 .embed_limit = std::min(options.embed_limit, kLargestEmbeddedWeights),
                                 .weight_file = to_utf8(options.output.filename()) + ".weights",
                                 .fenced = options.sanitizer == "address",
                                 .gpu = options.gpu};
    const Arguments sanitizer = sanitizer_flags(options.sanitizer, target);
    check_output(options.output);
    const Toolchain toolchain(options.toolchain);

    report(options, "read");
    std::vector<NamedModel> models;
    for (ModelFile& file : read_models(options)) {
        models.push_back(prepare(std::move(file), options));
    }
    const LibrarySource source = generate_library(models, codegen);
    const BuildOptions build{.target = target,
                             .output = options.output,
                             .source_folder = options.source_folder,
                             .progress = [&](i64 done, i64 total) { report(options, "compile", done, total); },
                             .sanitizer = sanitizer};
    const auto make = options.import.custom_operators.empty() ? build_library : build_with_custom_code;
    return {.files = make(source, toolchain, build), .description = source.description};
}

}  // namespace ingot
