#include "codegen/library.h"

#include <algorithm>

#include "codegen/c_api.h"
#include "codegen/description.h"

namespace ingot {
namespace {

// Units compile in parallel. Their number must not depend on the host, or the library's bytes would.
constexpr i64 kTunedKernelsPerUnit = 24;
constexpr i64 kGeneralKernelsPerUnit = 96;

std::string namespace_of(const CodegenOptions& options, const InstructionSet& set) {
    return fmt::format("ingot::{}::{}_kernels", set.name, options.name);
}

std::string kernel_definitions(const Schedule& schedule, std::span<const i64> numbers, const std::string& space) {
    CodeWriter out;
    std::set<std::string> headers;
    for (const i64 number : numbers) {
        headers.insert(schedule.kernels[number].headers.begin(), schedule.kernels[number].headers.end());
    }
    for (const std::string& header : headers) {
        out.line("#include \"kernels/{}\"", header);
    }
    out.line("\nnamespace {} {{", space);
    for (const i64 number : numbers) {
        out.line("\n// {}", schedule.kernels[number].kernel_name);
        out.line("void kernel_{}(const Task& task, i64 begin, i64 end) {{\n{}}}", number,
                 schedule.kernels[number].body);
    }
    out.line("\n}}  // namespace {}\n", space);
    return out.text();
}

void write_kernel_table(CodeWriter& out, const Schedule& schedule, const CodegenOptions& options) {
    out.line("const Kernel kKernels[] = {{");
    for (i64 number = 0; number < length(schedule.kernels); ++number) {
        std::vector<std::string> variants(options.instruction_sets.back().slot + 1, "nullptr");
        for (const InstructionSet& set : options.instruction_sets) {
            const bool tuned = schedule.kernels[number].tuning == Tuning::kTuned;
            variants[set.slot] =
                fmt::format("{}::kernel_{}", namespace_of(options, tuned ? set : options.baseline), number);
        }
        out.line("{{{}, {{{}}}}},", string_literal(schedule.kernels[number].kernel_name), join(variants));
    }
    out.line("{{}},\n}};\n\nconst Layer kLayers[] = {{");
    for (const Layer& layer : schedule.layers) {
        out.line("{{{}, kKernels + {}}},", string_literal(layer.name), layer.kernel);
    }
    out.line("{{}},\n}};\n");
}

void write_program(CodeWriter& out, const Model& model, const Schedule& schedule, const CodegenOptions& options) {
    out.line("extern \"C\" __attribute__((visibility(\"hidden\"))) const char {}_weights[];\n", options.name);
    out.line("namespace ingot::runtime {{\nnamespace {{\n\nusing namespace ingot::{};", options.baseline.name);
    out.line("constexpr const char* weights = {}_weights;\n", options.name);
    out.lines(schedule.code);
    write_kernel_table(out, schedule, options);
    write_model_constants(out, model, options.name);
    u32 sets = 0;
    for (const InstructionSet& set : options.instruction_sets) {
        sets |= 1U << static_cast<u32>(set.slot);
    }
    out.line("const Program kProgram = {{&kModel, schedule, kLayers, {}, {}, {}, {:#x}}};", schedule.size_count,
             schedule.value_count, schedule.arena_bytes, sets);
    out.line("\n}}  // namespace\n}}  // namespace ingot::runtime\n");
    write_api_functions(out, model, options.name);
}

}  // namespace

LibrarySource generate_library(const Model& model, const CodegenOptions& options) {
    WeightSection weights;
    const Schedule schedule = make_schedule(model, options.tuning, weights);
    LibrarySource library{.name = options.name, .weights = weights.pieces()};

    CodeWriter main;
    main.line("#include \"kernels/integers.h\"\n#include \"runtime/program.h\"\n");
    const auto add_units = [&](Tuning tuning, const InstructionSet& set, i64 per_unit) {
        std::vector<i64> numbers;
        for (i64 number = 0; number < length(schedule.kernels); ++number) {
            if (schedule.kernels[number].tuning == tuning) {
                numbers.push_back(number);
            }
        }
        const std::string space = namespace_of(options, set);
        if (tuning == Tuning::kGeneral && !numbers.empty() && length(numbers) <= per_unit) {
            main.lines(kernel_definitions(schedule, numbers, space));  // a small model needs just one unit
            return;
        }
        const i64 units = (length(numbers) + per_unit - 1) / per_unit;
        for (i64 unit = 0; unit < units; ++unit) {
            const std::span<const i64> part(numbers.begin() + (length(numbers) * unit / units),
                                            numbers.begin() + (length(numbers) * (unit + 1) / units));
            library.units.push_back({.file_name = fmt::format("{}_{}_{}.cpp", options.name,
                                                              tuning == Tuning::kTuned ? set.name : "general", unit),
                                     .text = kernel_definitions(schedule, part, space),
                                     .instruction_set = set});
            main.line("namespace {} {{", space);
            for (const i64 number : part) {
                main.line("void kernel_{}(const Task&, i64, i64);", number);
            }
            main.line("}}\n");
        }
    };
    for (const InstructionSet& set : options.instruction_sets) {
        add_units(Tuning::kTuned, set, kTunedKernelsPerUnit);
    }
    add_units(Tuning::kGeneral, options.baseline, kGeneralKernelsPerUnit);
    write_program(main, model, schedule, options);
    library.units.push_back(
        {.file_name = options.name + "_schedule.cpp", .text = main.text(), .instruction_set = options.baseline});

    library.header = api_header(model, options.name);
    library.exports = exported_names(model, options.name);
    library.description = describe_library(model, schedule, options, weights.size());
    return library;
}

}  // namespace ingot
