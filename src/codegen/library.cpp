#include "codegen/library.h"

#include <algorithm>

#include "codegen/c_api.h"
#include "codegen/description.h"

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
    ModelWriter(const NamedModel& named, const Schedule& schedule, const CodegenOptions& options,
                LibrarySource& library)
        : name_(named.name), model_(named.model), schedule_(schedule), options_(options), library_(library) {}

    /// Adds the other units to the library, and returns the main one. `weights` initialises a `runtime::Weights`.
    CodeWriter write(const std::string& weights) {
        main_.line("#include \"kernels/integers.h\"\n#include \"runtime/program.h\"\n\n");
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
        main_.line("{{}},\n}};\n\nconst Layer kLayers[] = {{");
        for (const Layer& layer : schedule_.layers) {
            main_.line("{{{}, kKernels + {}}},", string_literal(layer.name), layer.kernel);
        }
        main_.line("{{}},\n}};\n");
    }

    void write_program(const std::string& weights) {
        main_.line("extern \"C\" __attribute__((visibility(\"hidden\"))) const char {}_weights[];\n", options_.name);
        main_.line("namespace ingot::runtime {{\nnamespace {{\n\nusing namespace ingot::{};", options_.baseline.name);
        main_.lines(schedule_.code);
        write_kernel_table();
        write_model_constants(main_, model_, name_);
        u32 sets = 0;
        for (const InstructionSet& set : options_.instruction_sets) {
            sets |= 1U << static_cast<u32>(set.slot);
        }
        main_.line("const Program kProgram = {{&kModel, schedule, kLayers, {}, {}, {}, {:#x}, {}}};",
                   schedule_.size_count, schedule_.value_count, schedule_.arena_bytes, sets, weights);
        main_.line("\n}}  // namespace\n}}  // namespace ingot::runtime\n");
    }

    const std::string& name_;
    const Model& model_;
    const Schedule& schedule_;
    const CodegenOptions& options_;
    LibrarySource& library_;
    CodeWriter main_;
};

/// The kernels that are compiled once for each instruction set, and not for each layer.
void add_shared_kernels(const std::vector<Schedule>& schedules, const CodegenOptions& options, LibrarySource& library) {
    std::set<std::string> sources;
    for (const Schedule& schedule : schedules) {
        for (const Launch& kernel : schedule.kernels) {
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
    std::vector<Schedule> schedules;
    for (const NamedModel& named : models) {
        schedules.push_back(make_schedule(named.model, options.tuning, options.fenced, weights));
    }
    LibrarySource library{
        .name = options.name, .header = api_header(models, options.name), .exports = exported_names(models)};
    const std::string weights_place = place_weights(weights, options, library);
    add_shared_kernels(schedules, options, library);
    for (std::size_t index = 0; index < models.size(); ++index) {
        CodeWriter main = ModelWriter(models[index], schedules[index], options, library).write(weights_place);
        if (index + 1 == models.size()) {
            write_library_directory(main, models);
        }
        library.units.push_back({.file_name = models[index].name + "_schedule.cpp",
                                 .text = main.text(),
                                 .instruction_set = options.baseline});
    }
    library.description = describe_library(models, schedules, options, weights.size(), library.weight_file);
    return library;
}

}  // namespace ingot
