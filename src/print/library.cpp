#include "print/library.h"

#include <limits>

#include "ir/graph/language.h"
#include "print/language.h"
#include "print/web.h"
#include "support/error.h"

namespace ingot {
namespace {

// Units compile in parallel. Their number must not depend on the host, or the library's bytes would.
constexpr i64 kTunedKernelsPerUnit = 24;
constexpr i64 kGeneralKernelsPerUnit = 96;

void write_includes(CodeWriter& out, const std::set<std::string>& headers) {
    for (const std::string& header : headers) {
        out.line("#include \"kernels/{}\"", header);
    }
}

std::string kernel_definitions(const std::vector<Kernel>& kernels, std::span<const i64> numbers,
                               const std::string& space) {
    CodeWriter out;
    std::set<std::string> headers;
    std::set<std::string> definitions;
    for (const i64 number : numbers) {
        definitions.insert(kernels[number].definitions.begin(), kernels[number].definitions.end());
        headers.insert(kernels[number].headers.begin(), kernels[number].headers.end());
    }
    write_includes(out, headers);
    const std::string preamble = std::exchange(out, {}).text() + join(definitions, "");  // not indented anew
    out.line("\nnamespace {} {{", space);
    for (const i64 number : numbers) {
        out.line("\n// {}", kernels[number].name);
        out.line("void kernel_{}(const Task& task, i64 begin, i64 end) {{\n{}}}", number, kernels[number].body);
    }
    out.line("\n}}  // namespace {}\n", space);
    return preamble + out.text();
}

/// Writes one model's code: a main unit with its schedule and its C functions, and as many others as its kernels need.
class ModelWriter {
public:
    ModelWriter(const NamedModel& named, const ModelCode& code, const CodegenOptions& options, LibrarySource& library)
        : named_(named), code_(code), options_(options), library_(library) {}

    /// Adds the other units to the library, and returns the main one. `weights` initialises a `runtime::Weights`.
    /// `language` follows the program.
    CodeWriter write(const std::string& weights, const std::string& language) {
        main_.line("#include \"kernels/math/integers.h\"\n#include \"runtime/{}.h\"\n\n",
                   named_.model.language ? "language/language" : (options_.gpu.any() ? "gpu/program" : "core/program"));
        for (const Variant& set : options_.variants) {
            add_units(kernel_numbers(Tuning::kTuned), set, set.name, kTunedKernelsPerUnit);
        }
        const std::vector<i64> general = kernel_numbers(Tuning::kGeneral);
        if (length(general) > kGeneralKernelsPerUnit) {
            add_units(general, options_.target.baseline(), "general", kGeneralKernelsPerUnit);
        } else if (!general.empty()) {  // each unit costs a process, which is most of a small model's time
            main_.lines(kernel_definitions(kernels_, general, namespace_of(options_.target.baseline())));
        }
        write_program(weights);
        if (!language.empty()) {
            main_.lines(language);
        }
        write_api_functions(main_, named_.model, name_);
        if (named_.model.language) {
            write_language_directory(main_, named_);
        }
        if (options_.gpu.any()) {
            add_device_listing(name_, main_, library_);
        }
        return std::move(main_);
    }

private:
    /// toolchain/web_module.cpp links each variant without the others, and puts the weights above the stack.
    bool is_wasm() const { return options_.target.format() == Format::kWasm; }

    std::string namespace_of(const Variant& set) const { return fmt::format("ingot::{}::{}_kernels", set.name, name_); }

    std::vector<i64> kernel_numbers(Tuning tuning) const {
        std::vector<i64> numbers;
        for (i64 number = 0; number < length(kernels_); ++number) {
            if (kernels_[number].tuning == tuning) {
                numbers.push_back(number);
            }
        }
        return numbers;
    }

    void add_units(const std::vector<i64>& numbers, const Variant& set, const std::string& label, i64 per_unit) {
        const bool is_tuned = label == set.name;
        const i64 units = (length(numbers) + per_unit - 1) / per_unit;
        for (i64 unit = 0; unit < units; ++unit) {
            const std::span<const i64> part(numbers.begin() + (length(numbers) * unit / units),
                                            numbers.begin() + (length(numbers) * (unit + 1) / units));
            library_.units.push_back({.file_name = fmt::format("{}_{}_{}.cpp", name_, label, unit),
                                      .text = kernel_definitions(kernels_, part, namespace_of(set)),
                                      .variant = set,
                                      .is_tuned = is_tuned});
            main_.line("namespace {} {{", namespace_of(set));
            for (const i64 number : part) {
                main_.line("{}void kernel_{}(const Task&, i64, i64);", is_tuned && is_wasm() ? "[[gnu::weak]] " : "",
                           number);
            }
            main_.line("}}\n");
        }
    }

    void write_kernel_table() {
        main_.line("const Kernel kKernels[] = {{");
        for (i64 number = 0; number < length(kernels_); ++number) {
            const Kernel& kernel = kernels_[number];
            const std::string variants = join(options_.variants, ", ", [&](const Variant& set) {
                const bool is_tuned = kernel.tuning == Tuning::kTuned;
                return fmt::format("{}::kernel_{}", namespace_of(is_tuned ? set : options_.target.baseline()), number);
            });
            main_.line("{{{}, {{{}}}}},", string_literal(kernel.name), variants);
        }
        main_.line("{{}},\n}};\n");
    }

    void write_layer_table(const Schedule& schedule) {
        std::map<std::string, std::string> device_kernels;  // which a profiler knows by name
        CodeWriter rows;
        for (const PrintedLayer& layer : schedule.layers) {
            std::string kernel = fmt::format("kKernels + {}", layer.kernel);
            if (layer.device == Device::kGpu) {
                const auto [entry, added] =
                    device_kernels.try_emplace(layer.kernel_name, fmt::format("kOnDevice{}", device_kernels.size()));
                if (added) {
                    main_.line("const Kernel {} = {{{}}};", entry->second, string_literal(layer.kernel_name));
                }
                kernel = "&" + entry->second;
            }
            rows.line("{{{}, {}}},", string_literal(layer.name), kernel);
        }
        main_.line("const Layer kLayers[] = {{\n{}{{}},\n}};\n", rows.text());
    }

    /// The fields of a `runtime::Program`, up to its weights.
    std::string program_fields(const Plan& plan, const Schedule& schedule, const std::string& weights) const {
        return fmt::format(
            ".model = &{}, .schedule = schedule, .layers = kLayers, .size_count = {}, .value_count = {},\n"
            ".arena_bytes = {}, .state_bytes = {}, .variants = {}, .weights = {}, .features = {}",
            named_.model.states.empty() ? "kModel" : "kWithStates", schedule.size_count, schedule.value_count,
            plan.extent_of(Home::kArena), plan.extent_of(Home::kState), variants_text(options_.variants), weights,
            code_.cpu.features | code_.placed.features);
    }

    void write_gpu_program(const std::string& weights) {
        main_.line("namespace placed {{\n\n{}", code_.placed.code);
        write_layer_table(code_.placed);
        main_.line("constexpr gpu::Program kGpuProgram = {{\n.host = {{{}}},",
                   program_fields(*named_.gpu_plan, code_.placed, weights));
        main_.line(".ptx = {},\n.opencl = {},\n.least_capability = {},\n{}\n}};", library_.gpu.ptx_symbol(),
                   library_.gpu.opencl_symbol(), least_capability(options_.precision), code_.placed.gpu_fields);
        main_.line("\n}}  // namespace placed\n");
    }

    void write_program(const std::string& weights) {
        main_.line("extern \"C\" __attribute__((visibility(\"hidden\"))) const char {}_weights[]{};\n", options_.name,
                   is_wasm() ? R"( __asm__("__stack_high"))" : "");
        main_.line("{}namespace ingot::runtime {{\nnamespace {{\n\nusing namespace ingot::{};",
                   library_.gpu.declarations(), options_.target.baseline().name);
        main_.lines(code_.cpu.code);
        write_kernel_table();
        write_layer_table(code_.cpu);
        write_model_constants(main_, named_);
        if (options_.gpu.any()) {
            write_gpu_program(weights);
        }
        main_.line("const Program kProgram = {{{}{}{}}};", program_fields(named_.plan, code_.cpu, weights),
                   options_.gpu.any() ? ", .gpu = &placed::kGpuProgram" : "",
                   named_.model.states.empty() ? "" : ", .growing_axes = kGrowingAxes, .shown = &kModel");
        main_.line("\n}}  // namespace\n}}  // namespace ingot::runtime\n");
    }

    const NamedModel& named_;
    const std::string& name_ = named_.name;
    const ModelCode& code_;
    const std::vector<Kernel>& kernels_ = code_.kernels.all();
    const CodegenOptions& options_;
    LibrarySource& library_;
    CodeWriter main_;
};

/// The kernels that are compiled once for each instruction set, and not for each layer.
void add_shared_kernels(const std::vector<ModelCode>& codes, const CodegenOptions& options, LibrarySource& library) {
    std::set<std::string> sources;
    for (const ModelCode& code : codes) {
        for (const Kernel& kernel : code.kernels.all()) {
            sources.insert(kernel.sources.begin(), kernel.sources.end());
        }
    }
    for (const std::string& source : sources) {
        for (const Variant& set : options.variants) {
            library.units.push_back({.file_name = fmt::format("kernels-{}-{}.cpp", set.name,
                                                              identifier_from(source.substr(0, source.rfind('.')))),
                                     .text = fmt::format("#include \"kernels/{}\"\n", source),
                                     .variant = set,
                                     .reusable = true});
        }
    }
}

/// See `GpuSource`.
std::string gpu_source(const KernelList& kernels, Precision precision) {
    CodeWriter out;
    if (is_for_tensor_cores(precision)) {
        out.line("#define GPU_{}", precision == Precision::kFloat16 ? "F16" : "TF32");
    }
    std::set<std::string> headers{"gpu/portable.h"};
    for (const Kernel& kernel : kernels.all()) {
        headers.insert(kernel.headers.begin(), kernel.headers.end());
    }
    write_includes(out, headers);
    for (i64 number = 0; number < length(kernels.all()); ++number) {
        const Kernel& kernel = kernels.all()[number];
        out.line("\n// {}\nGPU_RESIDENT_KERNEL({}, {}) kernel_{}{}", kernel.name, kernel.threads,
                 kernel.resident_blocks, number, kernel.body);
    }
    return out.text();
}

/// Puts the weights in the library or beside it, and returns the initialiser that tells the runtime where.
std::string place_weights(const WeightSection& weights, const CodegenOptions& options, LibrarySource& library) {
    if (weights.size() <= options.embed_limit) {
        library.weights = weights.pieces();
        return fmt::format("{{.embedded = {}_weights}}", options.name);
    }
    const std::string signature = weights.signature();
    library.weights = weights.file_pieces(signature);
    library.weight_file = options.weight_file;
    return fmt::format("{{.file_name = {}, .signature = {}, .bytes = {}}}", string_literal(options.weight_file),
                       string_literal(signature), weights.size());
}

/// What is known only at run time is checked there, against `runtime::kLargestBlock`.
void check_address_space(std::span<const NamedModel> models, const WeightSection& weights, const Target& target) {
    constexpr i64 kRoomIn32Bits = std::numeric_limits<i32>::max();
    for (const NamedModel& named : models) {
        const i64 working = named.plan.extent_of(Home::kArena);
        if (target.pointer_bytes == 4 && weights.size() + working > kRoomIn32Bits) {
            fail(
                "the model needs {} bytes of weights and {} of working memory, but a library for {} has 2 GiB for "
                "both; "
                "give smaller shapes or --weights int8, or take a 64-bit target",
                weights.size(), working, target);
        }
    }
}

}  // namespace

std::string variants_text(const std::vector<Variant>& variants) {
    const auto row = [](const Variant& variant) { return fmt::format("{{\"{}\", {}}}", variant.name, variant.needs); };
    return "{" + join(variants, ", ", row) + "}";
}

LibrarySource generate_library(std::span<const NamedModel> models, WeightSection& weights,
                               const CodegenOptions& options) {
    check_address_space(models, weights, options.target);
    KernelList gpu_kernels;
    std::vector<ModelCode> codes;
    for (const NamedModel& named : models) {
        ModelCode& code = codes.emplace_back();
        code.cpu = print_schedule(named.plan, code.kernels, gpu_kernels);
        if (named.gpu_plan) {
            code.placed = print_schedule(*named.gpu_plan, code.kernels, gpu_kernels);
        }
    }
    LibrarySource library{
        .name = options.name, .header = api_header(models, options.name), .exports = exported_names(models)};
    if (options.gpu.any()) {
        library.gpu = {options.name, gpu_source(gpu_kernels, options.precision), options.gpu, options.precision};
    }
    std::vector<std::string> languages(models.size());
    if (const auto& language = models[0].model.language) {
        languages.front() = language_definition(models[0], weights);
        languages.back() += language->has_encoder ? encoder_definition(models[0]) : "";
        append(library.units, language_units(options.target.baseline()));
    }
    const std::string weights_place = place_weights(weights, options, library);
    add_shared_kernels(codes, options, library);
    for (std::size_t index = 0; index < models.size(); ++index) {
        CodeWriter main =
            ModelWriter(models[index], codes[index], options, library).write(weights_place, languages[index]);
        if (index + 1 == models.size()) {
            write_library_directory(main, models);
        }
        library.units.push_back({.file_name = models[index].name + "_schedule.cpp",
                                 .text = main.text(),
                                 .variant = options.target.baseline()});
    }
    if (options.target.format() == Format::kWasm) {
        library.web = web_source(models, options);
    }
    library.description = describe_library(models, codes, options, weights.size(), library.weight_file);
    return library;
}

}  // namespace ingot
