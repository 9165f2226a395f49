#include "codegen/library.h"

#include <algorithm>

#include "codegen/c_api.h"
#include "codegen/description.h"
#include "codegen/device_listing.h"

namespace ingot {
namespace {

// Units compile in parallel. Their number must not depend on the host, or the library's bytes would.
constexpr i64 kTunedKernelsPerUnit = 24;
constexpr i64 kGeneralKernelsPerUnit = 96;

std::string kernel_definitions(const Schedule& schedule, std::span<const i64> numbers, const std::string& space) {
    CodeWriter out;
    std::set<std::string> headers;
    std::set<std::string> definitions;
    for (const i64 number : numbers) {
        definitions.insert(schedule.kernels[number].definitions);
        headers.insert(schedule.kernels[number].headers.begin(), schedule.kernels[number].headers.end());
    }
    for (const std::string& header : headers) {
        out.line("#include \"kernels/{}\"", header);
    }
    const std::string preamble = std::exchange(out, {}).text() + join(definitions, "");  // not indented anew
    out.line("\nnamespace {} {{", space);
    for (const i64 number : numbers) {
        out.line("\n// {}", schedule.kernels[number].kernel_name);
        out.line("void kernel_{}(const Task& task, i64 begin, i64 end) {{\n{}}}", number,
                 schedule.kernels[number].body);
    }
    out.line("\n}}  // namespace {}\n", space);
    return preamble + out.text();
}

/// Writes one model's code: a main unit with its schedule and its C functions, and as many others as its kernels need.
class ModelWriter {
public:
    ModelWriter(const NamedModel& named, const ModelCode& code, const CodegenOptions& options, LibrarySource& library)
        : name_(named.name),
          model_(named.model),
          code_(code),
          schedule_(code.cpu),
          options_(options),
          library_(library) {}

    /// Adds the other units to the library, and returns the main one. `weights` initialises a `runtime::Weights`.
    CodeWriter write(const std::string& weights) {
        main_.line("#include \"kernels/integers.h\"\n#include \"runtime/{}program.h\"\n\n",
                   options_.gpu.any() ? "gpu/" : "");
        for (const InstructionSet& set : options_.instruction_sets) {
            add_units(kernel_numbers(Tuning::kTuned), set, set.name, kTunedKernelsPerUnit);
        }
        const std::vector<i64> general = kernel_numbers(Tuning::kGeneral);
        if (length(general) > kGeneralKernelsPerUnit) {
            add_units(general, options_.baseline, "general", kGeneralKernelsPerUnit);
        } else if (!general.empty()) {  // each unit costs a process, which is most of a small model's time
            main_.lines(kernel_definitions(schedule_, general, namespace_of(options_.baseline)));
        }
        write_program(weights);
        write_api_functions(main_, model_, name_);
        if (options_.gpu.any()) {
            add_device_listing(name_, main_, library_);
        }
        return std::move(main_);
    }

private:
    std::string namespace_of(const InstructionSet& set) const {
        return fmt::format("ingot::{}::{}_kernels", set.name, name_);
    }

    std::vector<i64> kernel_numbers(Tuning tuning) const {
        std::vector<i64> numbers;
        for (i64 number = 0; number < length(schedule_.kernels); ++number) {
            if (schedule_.kernels[number].tuning == tuning) {
                numbers.push_back(number);
            }
        }
        return numbers;
    }

    void add_units(const std::vector<i64>& numbers, const InstructionSet& set, const std::string& label, i64 per_unit) {
        const i64 units = (length(numbers) + per_unit - 1) / per_unit;
        for (i64 unit = 0; unit < units; ++unit) {
            const std::span<const i64> part(numbers.begin() + (length(numbers) * unit / units),
                                            numbers.begin() + (length(numbers) * (unit + 1) / units));
            library_.units.push_back({.file_name = fmt::format("{}_{}_{}.cpp", name_, label, unit),
                                      .text = kernel_definitions(schedule_, part, namespace_of(set)),
                                      .instruction_set = set});
            main_.line("namespace {} {{", namespace_of(set));
            for (const i64 number : part) {
                main_.line("void kernel_{}(const Task&, i64, i64);", number);
            }
            main_.line("}}\n");
        }
    }

    void write_kernel_table() {
        main_.line("const Kernel kKernels[] = {{");
        for (i64 number = 0; number < length(schedule_.kernels); ++number) {
            const Launch& kernel = schedule_.kernels[number];
            std::vector<std::string> variants(options_.instruction_sets.back().slot + 1, "nullptr");
            for (const InstructionSet& set : options_.instruction_sets) {
                const std::string space = namespace_of(kernel.tuning == Tuning::kTuned ? set : options_.baseline);
                variants[set.slot] = fmt::format("{}::kernel_{}", space, number);
            }
            main_.line("{{{}, {{{}}}}},", string_literal(kernel.kernel_name), join(variants));
        }
        main_.line("{{}},\n}};\n");
    }

    void write_layer_table(const Schedule& schedule) {
        std::map<std::string, std::string> device_kernels;  // which a profiler knows by name
        CodeWriter rows;
        for (const Layer& layer : schedule.layers) {
            std::string kernel = fmt::format("kKernels + {}", layer.kernel);
            if (!layer.device_kernel.empty()) {
                const auto [entry, added] =
                    device_kernels.try_emplace(layer.device_kernel, fmt::format("kOnDevice{}", device_kernels.size()));
                if (added) {
                    main_.line("const Kernel {} = {{{}}};", entry->second, string_literal(layer.device_kernel));
                }
                kernel = "&" + entry->second;
            }
            rows.line("{{{}, {}}},", string_literal(layer.name), kernel);
        }
        main_.line("const Layer kLayers[] = {{\n{}{{}},\n}};\n", rows.text());
    }

    /// The fields of a `runtime::Program`, up to its weights.
    std::string program_fields(const Schedule& schedule, const std::string& weights) const {
        u32 sets = 0;
        for (const InstructionSet& set : options_.instruction_sets) {
            sets |= 1U << static_cast<u32>(set.slot);
        }
        return fmt::format("&kModel, schedule, kLayers, {}, {}, {}, {}, {:#x}, {}", schedule.size_count,
                           schedule.value_count, schedule.arena_bytes, schedule.state_bytes, sets, weights);
    }

    void write_gpu_program(const std::string& weights) {
        main_.line("namespace placed {{\n\n{}", code_.placed.code);
        write_layer_table(code_.placed);
        code_.device->write_program(main_, "{" + program_fields(code_.placed, weights) + "}", library_.gpu);
        main_.line("\n}}  // namespace placed\n");
    }

    void write_program(const std::string& weights) {
        main_.line("extern \"C\" __attribute__((visibility(\"hidden\"))) const char {}_weights[];\n", options_.name);
        main_.line("{}namespace ingot::runtime {{\nnamespace {{\n\nusing namespace ingot::{};",
                   library_.gpu.declarations(), options_.baseline.name);
        main_.lines(schedule_.code);
        write_kernel_table();
        write_layer_table(schedule_);
        write_model_constants(main_, model_, name_);
        if (options_.gpu.any()) {
            write_gpu_program(weights);
        }
        main_.line("const Program kProgram = {{{}{}}};", program_fields(schedule_, weights),
                   options_.gpu.any() ? ", &placed::kGpuProgram" : "");
        main_.line("\n}}  // namespace\n}}  // namespace ingot::runtime\n");
    }

    const std::string& name_;
    const Model& model_;
    const ModelCode& code_;
    const Schedule& schedule_;
    const CodegenOptions& options_;
    LibrarySource& library_;
    CodeWriter main_;
};

/// The kernels that are compiled once for each instruction set, and not for each layer.
void add_shared_kernels(const std::vector<ModelCode>& codes, const CodegenOptions& options, LibrarySource& library) {
    std::set<std::string> sources;
    for (const ModelCode& code : codes) {
        for (const Launch& kernel : code.cpu.kernels) {
            sources.insert(kernel.sources.begin(), kernel.sources.end());
        }
    }
    for (const std::string& source : sources) {
        for (const InstructionSet& set : options.instruction_sets) {
            library.units.push_back({.file_name = fmt::format("kernels-{}-{}", set.name, source),
                                     .text = fmt::format("#include \"kernels/{}\"\n", source),
                                     .instruction_set = set,
                                     .reusable = true});
        }
    }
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

}  // namespace

LibrarySource generate_library(std::span<const NamedModel> models, const CodegenOptions& options) {
    WeightSection weights;
    GpuKernels gpu_kernels;
    std::vector<ModelCode> codes;
    for (const NamedModel& named : models) {
        ModelCode& code = codes.emplace_back();
        code.cpu = make_schedule(named.model, options.tuning, options.fenced, weights);
        if (options.gpu.any()) {
            code.device = std::make_unique<DeviceSchedule>(named.placement, gpu_kernels);
            code.placed = make_schedule(named.placed_model, options.tuning, weights, code.cpu.kernels, *code.device);
            code.cpu.kernels = code.placed.kernels;
        }
    }
    LibrarySource library{
        .name = options.name, .header = api_header(models, options.name), .exports = exported_names(models)};
    if (options.gpu.any()) {
        library.gpu = {.name = options.name, .text = gpu_kernels.source(options.gpu.precision), .options = options.gpu};
    }
    const std::string weights_place = place_weights(weights, options, library);
    add_shared_kernels(codes, options, library);
    for (std::size_t index = 0; index < models.size(); ++index) {
        CodeWriter main = ModelWriter(models[index], codes[index], options, library).write(weights_place);
        if (index + 1 == models.size()) {
            write_library_directory(main, models);
        }
        library.units.push_back({.file_name = models[index].name + "_schedule.cpp",
                                 .text = main.text(),
                                 .instruction_set = options.baseline});
    }
    library.description = describe_library(models, codes, options, weights.size(), library.weight_file);
    return library;
}

}  // namespace ingot
