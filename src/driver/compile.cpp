#include "driver/compile.h"

#include <algorithm>
#include <future>

#include "codegen/gpu/emitters.h"
#include "codegen/library.h"
#include "driver/custom_code.h"
#include "driver/model_files.h"
#include "passes/passes.h"
#include "passes/placement.h"
#include "support/error.h"
#include "support/sha256.h"

namespace ingot {
namespace {

void report(const CompileOptions& options, const std::string& stage, i64 done = 0, i64 total = 0) {
    if (options.progress) {
        options.progress(stage, done, total);
    }
}

void optimize(Model& model, const CompileOptions& options, SourceFolder& kept, const Path& graph_folder) {
    int count = 0;
    const auto after_pass = [&](const std::string& pass, const Model& current, double seconds) {
        report(options, pass);
        if (kept.is_wanted()) {
            kept.add(graph_folder / fmt::format("{:02}_{}.txt", count++, identifier_from(pass)),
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
void prepare_for_gpu(NamedModel& named, ModelFile file, CompileOptions options, SourceFolder& kept,
                     const Path& graph_folder) {
    options.tiling = {.weights = options.tiling.weights, .for_gpu = true};
    named.placed_model = import_file(std::move(file));
    optimize(named.placed_model, options, kept, graph_folder);
    named.placement = place_on_device(named.placed_model, gpu::has_kernel);
    if (kept.is_wanted()) {
        kept.add(graph_folder / "placed.txt", to_string(*named.placed_model.graph));
    }
}

NamedModel prepare(ModelFile file, const CompileOptions& options, SourceFolder& kept) {
    std::future<std::string> digest =
        std::async(std::launch::async, [bytes = file.proto.file] { return sha256(bytes.view()); });
    NamedModel named{.name = file.name};
    for (const auto& [location, bytes] : file.proto.data_files) {
        named.data_hashes[location] = hash_bytes(bytes.view());
    }
    const Path all_graphs = "graphs";
    const Path graphs = options.models.size() > 1 ? all_graphs / named.name : all_graphs;
    if (options.gpu.any()) {
        prepare_for_gpu(named, file, options, kept, graphs / "gpu");
    }
    named.model = import_file(std::move(file));
    optimize(named.model, options, kept, graphs);
    named.model.source_sha256 = digest.get();
    return named;
}

LibrarySource generate(CompileOptions options, const CodegenOptions& codegen, SourceFolder& kept, Matches& matches) {
    if (options.replay) {
        options.tiling.choose = [&](const std::string& /*node*/, const std::string& shape) {
            return options.replay->choose(shape, matches);
        };
    }
    report(options, "read");
    std::vector<NamedModel> models;
    try {
        for (ModelFile& file : read_models(options)) {
            models.push_back(prepare(std::move(file), options, kept));
        }
        if (options.replay && options.optimize) {
            options.replay->require_a_match(matches);
        }
        return generate_library(models, codegen);
    } catch (const std::exception&) {
        kept.write();  // the graphs show how it came to this
        throw;
    }
}

}  // namespace

BuildOptions build_options(const CompileOptions& options) {
    if (options.jobs < 0) {
        fail<UsageError>("--jobs is {}; give a count, or 0 for all usable cores", options.jobs);
    }
    const Target target = choose_target(options.target, options.output);
    return {.target = target,
            .output = options.output,
            .overwrite = options.overwrite,
            .companions = options.companions,
            .jobs = options.jobs,
            .progress = [&options](i64 done, i64 total) { report(options, "compile", done, total); },
            .sanitizer = sanitizer_flags(options.sanitizer, target)};
}

void check_outputs(const CompileOptions& options) {
    check_library_files(library_name(options), build_options(options));
    refuse_name_of_another_library(options);
}

CompileResult compile_model(const CompileOptions& options) {
    const BuildOptions build = build_options(options);
    const Target target = build.target;
    const CodegenOptions codegen{.name = library_name(options),
                                 .target = to_string(target),
                                 .tuning = options.optimize ? Tuning::kTuned : Tuning::kGeneral,
                                 .baseline = baseline_of(target),
                                 .instruction_sets = choose_instruction_sets(target, options.cpu),
                                 .embed_limit = std::min(options.embed_limit, kLargestEmbeddedWeights),
                                 .weight_file = to_utf8(options.output.filename()) + ".weights",
                                 .fenced = options.sanitizer == "address",
                                 .gpu = options.gpu};
    check_outputs(options);
    const Toolchain toolchain(options.toolchain);

    SourceFolder kept(options.source_folder, options.overwrite);
    Matches matches;
    const LibrarySource source = generate(options, codegen, kept, matches);
    try {
        return {.files = build_library(source, toolchain, build, kept),
                .description = source.description,
                .matches = matches};
    } catch (const InternalError&) {
        check_custom_code(options.import.custom_operators, codegen.instruction_sets, toolchain, build);
        throw;
    }
}

}  // namespace ingot
