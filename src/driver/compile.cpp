#include "driver/compile.h"

#include <algorithm>
#include <future>
#include <limits>

#include "backends/backends.h"
#include "backends/common/tables.h"
#include "backends/common/weight_formats.h"
#include "calibrate/rewriting.h"
#include "driver/added_steps.h"
#include "driver/model_files.h"
#include "onnx/import/custom_operator.h"
#include "plan/pipeline.h"
#include "plan/planner.h"
#include "support/code_writer.h"
#include "support/error.h"
#include "support/sha256.h"
#include "support/system.h"

namespace ingot {
namespace {

/// Takes the file's content, so that the passes can free each weight once they have packed it.
Model import_file(ModelFile&& given) {
    const ModelFile file = std::move(given);
    return concerning(quoted_path(file.path), [&] {
        Model model = onnx::import_model(file.proto, file.import);
        file.finish(model);
        return model;
    });
}

void check_request(const Request& request, const Methods& methods) {
    check_weight_format(request.weights);
    if (is_for_processors(request.precision) && request.weights != "f32") {
        fail<UsageError>("--precision {} stores the weights in 16 bits itself; leave --weights out", request.precision);
    }
    if (request.size_limit != 0 && !(request.size_limit >= 1)) {
        fail<UsageError>("--size-limit is {}, but must be at least 1, such as 2.5, or inf", request.size_limit);
    }
    if (!request.preferred.empty() && std::ranges::count(methods, request.preferred, &Method::name) == 0) {
        fail<UsageError>("unknown --prefer {}; the methods are {}", in_quotes(request.preferred),
                         join(methods, ", ", [](const Method& method) { return method.name; }));
    }
}

Request request_of(const CompileOptions& options) {
    Request request = options.request;
    if (options.quantization.is_given()) {
        if (options.models.size() > 1 || request.weights != "f32" || request.precision != Precision::kFloat32) {
            fail<UsageError>("--quantization takes one model, and neither --precision nor --weights");
        }
        request.precision = Precision::kInt16;
    }
    return request;
}

/// Takes models from their files to the source of one library.
class Generator {
public:
    Generator(const CompileOptions& options, const CodegenOptions& codegen, SourceFolder& kept)
        : options_(options),
          codegen_(codegen),
          request_(request_of(options)),
          replay_(options.replay),
          quantization_(options.quantization),
          kept_(kept) {
        check_request(request_, cpu_.methods);
        if (!replay_.file.empty()) {
            replay_.record = read_tuning_record(replay_.file);
        }
        if (!quantization_.file.empty()) {
            quantization_.record = read_quantization_record(quantization_.file);
        }
        if (replay_.record) {
            request_.recorded = [this](const std::string& shape) { return replay_.choose(shape, matches_); };
        }
    }

    LibrarySource generate() {
        options_.progress("read", 0, 0);
        std::vector<NamedModel> models;
        for (ModelFile& file : read_models(options_)) {
            models.push_back(prepare(std::move(file)));
        }
        if (!replay_.file.empty() && request_.optimize) {
            replay_.require_a_match(matches_);
            options_.note(fmt::format("The tuning record matched {} of {} layers that can be tuned.", matches_.matched,
                                      matches_.layers));
        }
        return generate_library(models, weights_, codegen_);
    }

private:
    NamedModel prepare(ModelFile file) {
        std::future<std::string> digest =
            std::async(std::launch::async, [bytes = file.proto.file] { return sha256(bytes.view()); });
        NamedModel named{.name = file.name};
        for (const auto& [location, bytes] : file.proto.data_files) {
            named.data_hashes[location] = hash_bytes(bytes.view());
        }
        steps_.prepare(file);
        const Path graphs = options_.models.size() > 1 ? Path("graphs") / named.name : Path("graphs");
        // A GPU wants other fusions and methods, so the model is lowered again. Where both pack a weight alike, the
        // library holds it once.
        Request for_device = request_;
        for_device.observe = nullptr;
        std::optional<Model> placed;
        if (codegen_.gpu.any() && !file.import.states.empty()) {
            fail<UsageError>("a model with a state, as a language model has, runs only on the CPU; leave --device out");
        }
        if (codegen_.gpu.any()) {
            placed = lowered(file, gpu_, for_device, graphs / "gpu");
        }
        named.model = lowered(std::move(file), cpu_, request_, graphs);
        named.plan = planned(named.model, {cpu_, nullptr, request_, options_.sanitizer == "address"}, graphs);
        if (placed) {
            named.gpu_plan = planned(*placed, {cpu_, &gpu_, for_device, false}, graphs / "gpu");
        }
        steps_.describe(named);
        named.model.hide_states();
        named.model.source_sha256 = digest.get();
        return named;
    }

    Model lowered(ModelFile file, const Backend& backend, Request request, const Path& folder) {
        append(file.proto.graph.inputs, options_.instrument.inputs);
        Model model = import_file(std::move(file));
        steps_.add_to(model);
        request.weights = is_for_processors(request.precision) ? to_string(request.precision)
                                                               : format_for(*model.graph, request.weights);
        if (quantization_.record) {
            quantize_layers(model, *quantization_.record);
        }
        options_.instrument.edit(model);
        steps_.add_text_to(model);
        int count = 0;
        lower(model, backend, request, [&](const std::string& pass, const Model& current, double seconds) {
            options_.progress(pass, 0, 0);
            if (kept_.is_wanted()) {
                kept_.add(folder / fmt::format("{:02}_{}.txt", count++, identifier_from(pass)),
                          fmt::format("// {} took {:.3f} s\n{}", pass, seconds, *current.graph));
            }
        });
        return model;
    }

    Plan planned(Model& model, const Planning& planning, const Path& folder) {
        Plan plan = make_plan(model, planning, weights_);
        if (kept_.is_wanted()) {
            kept_.add(folder / "plan.txt", to_string(plan));
        }
        return plan;
    }

    const CompileOptions& options_;
    const CodegenOptions& codegen_;
    Request request_;
    Replay replay_;
    Quantization quantization_;
    Backend cpu_{codegen_.target.machine, cpu::all_methods(), store_tables};
    Backend gpu_{kGpuMachine, gpu::all_methods(), store_tables};
    SourceFolder& kept_;
    AddedSteps steps_{options_};
    WeightSection weights_;
    Matches matches_;
};

LibrarySource library_of(const onnx::CustomOperator& custom, const std::vector<Variant>& sets) {
    const bool needs_shape = std::ranges::any_of(
        custom.signature.outputs, [](const auto& output) { return std::ranges::count(output.sizes, "?") > 0; });
    LibrarySource library{.name = "custom", .web = {.forms = mapped(sets, &Variant::name)}};
    for (const Variant& set : sets) {
        const std::string& caller = library.exports.emplace_back("custom_" + set.name);
        library.units.push_back({.file_name = caller + ".cpp",
                                 .text = cpu::custom_code_alone(*custom.source, needs_shape, caller),
                                 .variant = set});
    }
    return library;
}

/// Builds the files of `--op` with none of the model's code. Throws `Error`, with Clang's or the linker's words, if one
/// does not build. So a failed build is the user's fault only if this fails too.
void check_custom_code(const std::map<std::string, Path>& files, const std::vector<Variant>& sets,
                       const Toolchain& toolchain, const BuildOptions& library) {
    const onnx::CustomOperators operators(files);
    const InterruptionScope interruptions;
    for (const auto& [name, custom] : operators.all()) {
        const TemporaryFolder folder;
        const BuildOptions alone{.target = library.target,
                                 .output = folder.path() / library.output.filename(),
                                 .jobs = library.jobs,
                                 .sanitizer = library.sanitizer};
        try {
            SourceFolder none({}, {});
            build_library(library_of(custom, sets), toolchain, alone, none);
        } catch (const InternalError& error) {
            const std::string_view message = error.what();
            fail(
                "the custom operator in {} does not build; see docs/guide/custom-operators.md for what it may use:\n{}",
                in_quotes(custom.source->file_name), message.substr(message.find('\n') + 1));
        }
    }
}

}  // namespace

BuildOptions build_options(const CompileOptions& options) {
    if (options.jobs < 0) {
        fail<UsageError>("--jobs is {}; give a count, or 0 for all usable cores", options.jobs);
    }
    const Target& target = choose_target(options.target, options.output);
    return {.target = target,
            .output = options.output,
            .overwrite = options.overwrite,
            .companions = options.companions,
            .jobs = options.jobs,
            .progress = [&options](i64 done, i64 total) { options.progress("compile", done, total); },
            .sanitizer = sanitizer_flags(options.sanitizer, target),
            .product = options.product};
}

CodegenOptions codegen_options(const CompileOptions& options, const std::string& name) {
    const Target& target = choose_target(options.target, options.output);
    const GpuOptions gpu = choose_gpus(target, options.devices);
    if (is_for_tensor_cores(options.request.precision) && !gpu.cuda) {
        fail<UsageError>("--precision {} is for NVIDIA's tensor cores; add --device cuda", options.request.precision);
    }
    const bool is_wasm = target.format() == Format::kWasm;
    if (is_wasm && options.embed_limit != kLargestEmbeddedWeights) {
        fail<UsageError>("a .wasm file always holds its weights, and they load as a stream; leave --embed-limit out");
    }
    return {.name = name,
            .file_name = to_utf8(options.output.filename()),
            .target = target,
            .variants = choose_variants(target, options.cpu.empty() ? "portable" : options.cpu),
            .embed_limit =
                is_wasm ? std::numeric_limits<i64>::max() : std::min(options.embed_limit, kLargestEmbeddedWeights),
            .weight_file = to_utf8(options.output.filename()) + ".weights",
            .gpu = gpu,
            .precision = request_of(options).precision};
}

CompileOptions for_this_machine(CompileOptions options, const Path& folder) {
    options.output = folder / (identifier_from(to_utf8(options.models.front().stem())) + host_target().extension());
    options.cpu = options.cpu.empty() ? "native" : options.cpu;
    options.target = options.name = options.sanitizer = "";
    options.companions.clear();
    options.product = {};
    return options;
}

void check_outputs(const CompileOptions& options) {
    const BuildOptions build = build_options(options);
    check_library_files(library_name(options), build);
    if (build.target.format() != Format::kWasm) {
        refuse_name_of_another_library(options);
    }
}

CompileResult compile_model(const CompileOptions& options) {
    const BuildOptions build = build_options(options);
    const CodegenOptions codegen = codegen_options(options, library_name(options));
    check_outputs(options);
    const Toolchain toolchain(options.toolchain);

    SourceFolder kept(options.source_folder, options.overwrite);
    Generator generator(options, codegen, kept);
    LibrarySource source;
    try {
        source = generator.generate();
    } catch (const std::exception&) {
        kept.write();  // the graphs show how it came to this
        throw;
    }
    try {
        return {.files = build_library(source, toolchain, build, kept), .description = source.description};
    } catch (const InternalError&) {
        check_custom_code(options.import.custom_operators, codegen.variants, toolchain, build);
        throw;
    }
}

}  // namespace ingot
