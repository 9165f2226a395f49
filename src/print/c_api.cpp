#include "print/c_api.h"

#include <algorithm>
#include <set>

#include "include/ingot/abi.h"
#include "ir/operations/pictures.h"
#include "print/language.h"
#include "support/embedded.h"
#include "support/version.h"

namespace ingot {
namespace {

std::vector<Port> all_ports(const Model& model) { return joined({model.inputs, model.outputs}); }

bool has_fixed_sizes(const Model& model) {
    return !model.outputs.empty() && !model.language && std::ranges::all_of(all_ports(model), [](const Port& port) {
        return port.is_plain() && constants_of(port.shape);
    });
}

std::string upper_case(std::string text) {
    std::ranges::transform(text, text.begin(), [](char letter) {
        return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
    });
    return text;
}

/// One identifier for each input and output; distinct even in upper case.
std::vector<std::string> port_identifiers(const Model& model) {
    std::vector<std::string> names;
    std::set<std::string> taken;
    for (const Port& port : all_ports(model)) {
        std::string name = identifier_from(port.name);
        while (!taken.insert(upper_case(name)).second) {
            name += fmt::format("_{}", names.size());
        }
        names.push_back(name);
    }
    return names;
}

std::string c_type(ElementType type) {
    if (type == kPictureElement) {
        return "ingot_picture";
    }
    const DType storage = traits(type).storage;
    if (is_float(storage)) {
        return to_string(storage);
    }
    return fmt::format("{}int{}_t", is_signed_integer(storage) ? "" : "u", 8 * byte_width(storage));
}

// A port's name could be a keyword or a macro, so its parameter has a prefix.
ApiFunction infer_function(const Model& model) {
    const std::vector<Port> ports = all_ports(model);
    const std::vector<std::string> names = port_identifiers(model);
    std::string parameters;
    std::vector<std::string> arguments;
    for (std::size_t index = 0; index < ports.size(); ++index) {
        const bool is_input = index < model.inputs.size();
        arguments.push_back((is_input ? "in_" : "out_") + names[index]);
        parameters +=
            fmt::format("{}{}* {}, ", is_input ? "const " : "", c_type(ports[index].element_type), arguments.back());
    }
    return {"Runs the model on plain arrays, each of the length that its macro gives.", "int32_t", "infer",
            fmt::format("ingot_instance* instance, {}ingot_error* error", parameters),
            fmt::format("infer(kProgram, instance, Buffers({{{}}}), error)", join(arguments))};
}

std::vector<ApiFunction> api_functions(const Model& model) {
    std::vector<ApiFunction> functions = {
        {"The names, types and shapes of the inputs and outputs.", "const ingot_model*", "model", "void",
         "kProgram.shown"},
        {"Starts the threads and reserves the memory. `options` and `error` may be NULL. Returns 0 on success.",
         "int32_t", "create", "const ingot_options* options, ingot_instance** instance, ingot_error* error",
         "create(kProgram, options, instance, error)"},
        {"An output whose `data` is NULL, or still the instance's, is filled in and lasts until the next run ends.\n"
         " * Any other output is written in place, and its shape is checked. After an error the instance stays usable.",
         "int32_t", "run",
         "ingot_instance* instance, const ingot_tensor* inputs, size_t input_count, ingot_tensor* outputs, size_t "
         "output_count, ingot_error* error",
         "run(kProgram, instance, inputs, input_count, outputs, output_count, error)"},
        {"The same for sequences and optionals too, with settings for this one run.", "int32_t", "run_values",
         "ingot_instance* instance, const ingot_value* inputs, size_t input_count, ingot_value* outputs, size_t "
         "output_count, const ingot_setting* settings, size_t setting_count, ingot_error* error",
         "run_values(kProgram, instance, inputs, input_count, outputs, output_count, settings, setting_count, error)"},
        {"Gives back the memory that is idle between runs. The last run's outputs stay. Returns 0 on success.",
         "int32_t", "trim", "ingot_instance* instance", "trim(kProgram, instance)"},
        {"Stops the threads and frees the memory, outputs included. NULL is allowed.", "void", "destroy",
         "ingot_instance* instance", "INGOT_DESTROY(kProgram, instance)"},
        {R"(The instance's "device", "instruction_set", "dot_product" or "threads", as text. NULL for any other key.)",
         "const char*", "query", "const ingot_instance* instance, const char* key", "query(kProgram, instance, key)"},
    };
    if (has_fixed_sizes(model)) {
        functions.push_back(infer_function(model));
    }
    if (model.language) {
        for (ApiFunction& function : functions) {
            if (function.name.starts_with("run")) {
                function.comment = "Fails: a language model runs through the functions below.";
                function.body = "ingot::language::refuse_run(error)";
            }
        }
        append(functions, language_functions());
    } else if (!model.states.empty()) {
        functions.push_back(
            {"With 0, forgets the earlier runs. Where each state grows, any number of its rows can be kept.", "int32_t",
             "rewind", "ingot_instance* instance, size_t rows, ingot_error* error",
             "rewind(kProgram, instance, rows, error)"});
    }
    return functions;
}

std::vector<i64> fixed_sizes(const Port& port) {
    return mapped(port.shape, [](const Size& size) { return size.constant().value_or(-1); });
}

/// Without its arrays.
ingot_port c_port(const Port& port) {
    const ElementTraits& element = traits(port.element_type);
    return {.name = port.name.c_str(),
            .kind = port.kind == Port::Kind::kSequence ? INGOT_SEQUENCE : INGOT_TENSOR,
            .optional = port.is_optional() ? 1 : 0,
            .dtype = {.code = element.dlpack_code, .bits = static_cast<u8>(element.bits), .lanes = 1},
            .ndim = port.has_rank ? static_cast<i32>(port.shape.size()) : -1};
}

u64 fingerprint(const Model& model, int pointer_bytes) {
    const std::vector<Port> ports = all_ports(model);
    std::vector<std::vector<i64>> shapes;
    std::vector<ingot_port> listed;
    for (const Port& port : ports) {
        ingot_port& row = listed.emplace_back(c_port(port));
        row.shape = shapes.emplace_back(fixed_sizes(port)).data();
        row.dtype.bits = row.dtype.code == INGOT_STRING ? 16 * pointer_bytes : row.dtype.bits;
    }
    const ingot_model described{.inputs = listed.data(),
                                .input_count = model.inputs.size(),
                                .outputs = listed.data() + model.inputs.size(),
                                .output_count = model.outputs.size()};
    return ingot_hash_ports(&described);
}

// The check is the program's and not the library's, so it holds with a library of any release.
std::string checked_create(const NamedModel& named) {
    const u64 wide = fingerprint(named.model, 8);
    const u64 narrow = fingerprint(named.model, 4);
    return fmt::format(R"(
/* `{0}_create` refuses a library whose ports are not those above. One with only other weights is accepted. */
static inline int32_t {0}_checked_create(const ingot_options* options, ingot_instance** instance, ingot_error* error) {{
    return ingot_hash_ports({0}_model()) == {1} ? {0}_create(options, instance, error)
        : ingot_refuse_ports(instance, error);
}}
#define {0}_create {0}_checked_create
)",
                       named.name,
                       wide == narrow ? fmt::format("{:#018x}U", wide)
                                      : fmt::format("(sizeof(void*) == 8 ? {:#018x}U : {:#018x}U)", wide, narrow));
}

/// Defines the tensor that `ingot_port_keys` finds, and returns what stands for it after the names of the axes.
std::string write_keys(CodeWriter& out, const std::string& stem, const Port& port) {
    if (!port.has_keys()) {
        return "nullptr";
    }
    const bool are_strings = !port.string_keys.empty();
    if (are_strings) {
        out.line("const ingot_string {}KeyData[] = {{{}}};", stem, join(port.string_keys, ", ", [](const auto& key) {
                     return fmt::format("{{{}, {}}}", string_literal(key), key.size());
                 }));
    } else {
        out.line("const int64_t {}KeyData[] = {{{}}};", stem, join(port.integer_keys, ", ", [](i64 key) {
                     return fmt::format("int64_t({}ULL)", static_cast<u64>(key));
                 }));
    }
    out.line("const int64_t {}KeyCount = {};", stem, port.string_keys.size() + port.integer_keys.size());
    out.line(
        "const ingot_tensor {0}Keys = {{(void*){0}KeyData, {{INGOT_CPU, 0}}, 1, {{{1}, 8 * sizeof(*{0}KeyData), 1}}, "
        "(int64_t*)&{0}KeyCount, nullptr, 0}};",
        stem, are_strings ? "INGOT_STRING" : "INGOT_INT");
    return fmt::format("(const char*)&{}Keys", stem);
}

/// Defines what `ingot_model_labels` finds, and returns the entry after the metadata that points to it.
std::string write_labels(CodeWriter& out, const std::vector<std::string>& labels) {
    if (labels.empty()) {
        return "{}";
    }
    out.line("const char* const kLabelNames[] = {{\n{}\n}};", join(labels, ",\n", string_literal));
    out.line("const ingot_labels kLabels = {{kLabelNames, {}}};", labels.size());
    return "{nullptr, (const char*)&kLabels}";
}

void write_ports(CodeWriter& out, const std::string& array, const std::vector<Port>& ports) {
    std::vector<std::string> rows;
    for (const Port& port : ports) {
        const std::string stem = fmt::format("{}{}", array, rows.size());
        out.line("const int64_t {}Shape[] = {{{}0}};", stem,
                 join(fixed_sizes(port), "", [](i64 size) { return fmt::format("{}, ", size); }));
        const std::string keys = write_keys(out, stem, port);
        out.line("const char* const {}Axes[] = {{{}{}}};", stem,
                 join(port.axis_names, "", [](const std::string& name) { return string_literal(name) + ", "; }), keys);
        const ingot_port row = c_port(port);
        const std::string bits =
            row.dtype.code == INGOT_STRING ? "8 * sizeof(ingot_string)" : std::to_string(row.dtype.bits);
        rows.push_back(fmt::format("{{{0}, {1}, {2}, {{{3}, {4}, 1}}, {5}, {6}Shape, {6}Axes}},\n",
                                   string_literal(port.name), row.kind, row.optional, row.dtype.code, bits, row.ndim,
                                   stem));
    }
    out.line("const ingot_port {}[] = {{\n{}{{}},\n}};", array, join(rows, ""));
}

std::string signature(const ApiFunction& function, const std::string& prefix) {
    return fmt::format("{} {}_{}({})", function.result, prefix, function.name, function.parameters);
}

std::string declarations(const NamedModel& named) {
    const Model& model = named.model;
    const std::vector<Port> ports = all_ports(model);
    std::string text = fmt::format("/* The model {}\n *\n", named.name);
    for (std::size_t index = 0; index < ports.size(); ++index) {
        text += fmt::format(" * {} {}\n",
                            index < model.inputs.size() ? "input: " : "output:", comment_text(port_text(ports[index])));
    }
    text += " */\n";
    if (has_fixed_sizes(model)) {
        const std::vector<std::string> names = port_identifiers(model);
        for (std::size_t index = 0; index < ports.size(); ++index) {
            text += fmt::format("#define {}_COUNT {}\n", upper_case(named.name + "_" + names[index]),
                                product(ports[index].shape));
        }
    }
    text += model.language ? language_macros(model, upper_case(named.name)) : "";
    for (const ApiFunction& function : api_functions(model)) {
        text += fmt::format("\n/* {} */\n{};\n", function.comment, signature(function, named.name));
    }
    return text + checked_create(named);
}

constexpr const char* kForLoaders = "ingot_devices";

std::string signature_of(const std::string& name) {
    return fmt::format("size_t {}(ingot_device_info* devices, size_t capacity)", name);
}

/// For a header that has abi.h's text already.
std::string shared_types(const std::string& header) {
    constexpr std::string_view kInclude = "#include \"abi.h\"\n\n";
    std::string text(embedded_text("include/ingot/" + header));
    return "\n" + text.erase(text.find(kInclude), kInclude.size());
}

std::string types_for(const NamedModel& named) {
    const bool takes_pictures = std::ranges::count(named.model.inputs, kPictureElement, &Port::element_type) > 0;
    return (takes_pictures ? shared_types("pictures.h") : "") + (named.labels.empty() ? "" : shared_types("labels.h")) +
           (named.model.language ? shared_types("language.h") : "");
}

bool is_exported(const std::string& name, const LibrarySource& library) {
    return std::ranges::count(library.exports, name) > 0;
}

void define(const std::string& name, CodeWriter& unit, LibrarySource& library) {
    if (!is_exported(name, library)) {  // a model may be called "ingot"
        library.exports.push_back(name);
        unit.line(R"(extern "C" __attribute__((visibility("default"))) {} {{)", signature_of(name));
        unit.line("return ingot::gpu::list_devices(kProgram, devices, capacity);\n}}");
    }
}

}  // namespace

std::string port_text(const Port& port) {
    std::vector<std::string> sizes;
    for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
        const std::string name = port.axis_names[axis].empty() ? "any" : port.axis_names[axis];
        sizes.push_back(port.shape[axis].constant() >= 0 ? to_string(port.shape[axis]) : name);
    }
    return fmt::format("{} {}{}{} [{}]", port.name, port.is_optional() ? "optional " : "",
                       port.kind == Port::Kind::kTensor ? "" : to_string(port.kind) + " of ", port.element_type,
                       port.has_rank ? join(sizes) : "...");
}

std::string api_header(std::span<const NamedModel> models, const std::string& library_name) {
    return fmt::format(R"(/* {0}: compiled by Ingot {1}. C99 or C++. The functions are at the end of this file. */
#ifndef INGOT_MODEL_{0}_H
#define INGOT_MODEL_{0}_H

{2}
#ifdef __cplusplus
extern "C" {{
#endif

{3}
#ifdef __cplusplus
}}
#endif

#endif
)",
                       library_name, kVersion,
                       std::string(embedded_text("include/ingot/abi.h")) + join(models, "", types_for),
                       join(models, "\n", declarations));
}

std::vector<std::string> exported_names(std::span<const NamedModel> models) {
    std::vector<std::string> names{"ingot_library"};
    if (models[0].model.language) {
        names.emplace_back("ingot_language");
    }
    for (const NamedModel& named : models) {
        for (const ApiFunction& function : api_functions(named.model)) {
            names.push_back(named.name + "_" + function.name);
        }
    }
    return names;
}

void write_model_constants(CodeWriter& out, const NamedModel& named) {
    const Model& model = named.model;
    std::vector<Port> inputs = model.inputs;
    std::vector<Port> outputs = model.outputs;
    for (const State& state : model.states) {
        inputs.push_back(state.past);
        if (!state.growing_axis) {
            outputs.push_back(state.present);
        }
    }
    write_ports(out, "kInputs", inputs);
    write_ports(out, "kOutputs", outputs);
    const std::string labels = write_labels(out, named.labels);
    out.line("const ingot_metadata kMetadata[] = {{");
    for (const auto& [key, value] : model.metadata) {
        out.line("{{{}, {}}},", string_literal(key), string_literal(value));
    }
    out.line("{},\n}};", labels);
    out.line("const ingot_model kModel = {{{}, kInputs, {}, kOutputs, {}, kMetadata, {}, {}}};",
             string_literal(named.name), model.inputs.size(), model.outputs.size(), model.metadata.size(),
             string_literal(model.source_sha256));
    if (!model.states.empty()) {
        out.line("const ingot_model kWithStates = {{{}, kInputs, {}, kOutputs, {}}};", string_literal(named.name),
                 inputs.size(), outputs.size());
        out.line("const i32 kGrowingAxes[] = {{{}}};",
                 join(mapped(model.states, [](const State& state) { return state.growing_axis.value_or(-1); })));
    }
}

void write_api_functions(CodeWriter& out, const Model& model, const std::string& name) {
    out.line(
        "#define INGOT_EXPORT extern \"C\" __attribute__((visibility(\"default\")))\nusing namespace "
        "ingot::runtime;\n");
    for (const ApiFunction& function : api_functions(model)) {
        out.line("INGOT_EXPORT {} {{", signature(function, name));
        out.lines(function.result == "void" ? function.body : "return " + function.body + ";");
        out.line("}}\n\n");
    }
}

void write_library_directory(CodeWriter& out, std::span<const NamedModel> models) {
    out.line("#ifndef INGOT_STATIC_PREFIX");
    for (const NamedModel& named : models.first(models.size() - 1)) {
        for (const ApiFunction& function : api_functions(named.model)) {
            out.line("INGOT_EXPORT {};", signature(function, named.name));
        }
    }
    out.line("INGOT_EXPORT const ingot_library_info* ingot_library(uint32_t abi_version) {{");
    out.line("static const ingot_model_api kModels[] = {{");
    for (const NamedModel& model : models) {
        out.line("{{{0}_model, {0}_create, {0}_run, {0}_run_values, {0}_destroy, {0}_query}},", model.name);
    }
    out.line("}};\nstatic const ingot_library_info kLibrary = {{INGOT_ABI_VERSION, \"{}\", kModels, {}}};", kVersion,
             models.size());
    out.line("return abi_version == INGOT_ABI_VERSION ? &kLibrary : nullptr;\n}}\n#endif");
}

void add_device_listing(const std::string& prefix, CodeWriter& unit, LibrarySource& library) {
    library.header += is_exported(kForLoaders, library) ? "" : shared_types("devices.h");
    library.header += fmt::format(R"(
/* Lists the devices that `{}_create` can be asked for. See `ingot_devices_function`. */
#ifdef __cplusplus
extern "C"
#endif
{};
)",
                                  prefix, signature_of(prefix + "_devices"));
    define(prefix + "_devices", unit, library);
    unit.line("#ifndef INGOT_STATIC_PREFIX");
    define(kForLoaders, unit, library);
    unit.line("#endif");
}

}  // namespace ingot
