#include "driver/compile.h"

#include "codegen/library.h"
#include "passes/passes.h"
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

Model import_file(const CompileOptions& options) {
    const onnx::ModelProto proto = onnx::read_model(options.model);
    try {
        Model model = onnx::import_model(proto, options.import);
        model.source_sha256 = sha256(proto.file.view());
        return model;
    } catch (const Error& error) {
        fail("{}: {}", in_quotes(to_utf8(options.model)), error.what());
    }
}

void optimize(Model& model, const CompileOptions& options) {
    int count = 0;
    const auto after_pass = [&](const std::string& pass, const Model& current, double seconds) {
        report(options, pass);
        if (!options.source_folder.empty()) {
            write_file(options.source_folder / "graphs" / fmt::format("{:02}_{}.txt", count++, identifier_from(pass)),
                       fmt::format("// {} took {:.3f} s\n{}", pass, seconds, *current.graph));
        }
    };
    run_passes(model, {.optimize = options.optimize, .exact = options.exact, .after_pass = after_pass});
}

}  // namespace

CompileResult compile_model(const CompileOptions& options) {
    const Target target = choose_target(options.target, options.output);
    const CodegenOptions codegen{
        .name = options.name.empty() ? identifier_from(to_utf8(options.output.stem())) : options.name,
        .target = to_string(target),
        .tuning = options.optimize ? Tuning::kTuned : Tuning::kGeneral,
        .baseline = baseline_of(target),
        .instruction_sets = choose_instruction_sets(target, options.cpu)};
    if (codegen.name != identifier_from(codegen.name)) {
        fail<UsageError>("--name {} is not a C identifier; try {}", in_quotes(codegen.name),
                         identifier_from(codegen.name));
    }
    const Toolchain toolchain(options.toolchain);

    report(options, "read");
    Model model = import_file(options);
    optimize(model, options);
    const LibrarySource source = generate_library(model, codegen);
    const BuildOptions build{.target = target,
                             .output = options.output,
                             .source_folder = options.source_folder,
                             .progress = [&](i64 done, i64 total) { report(options, "compile", done, total); }};
    return {.files = build_library(source, toolchain, build), .description = source.description};
}

}  // namespace ingot
