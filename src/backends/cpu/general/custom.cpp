
#include "ir/operations/custom.h"
#include "plan/size_text.h"

#include "backends/backends.h"
#include "backends/cpu/cpu_writer.h"

namespace ingot::cpu {
namespace {

std::string namespace_of(const CustomSource& source) { return fmt::format("custom_{:016x}", hash_bytes(source.text)); }

/// The user's file, in a namespace of its own and with no symbol that another unit sees. Errors show its own lines.
std::string definitions(const CustomSource& source) {
    return fmt::format(
        "namespace ingot::INGOT_ISA {{\nnamespace {{\nnamespace {0} {{\nusing namespace custom;\n#line 1 {1}\n{2}\n"
        "#line 1 \"generated\"\n}}\n}}\n}}\n",
        namespace_of(source), string_literal(source.file_name), source.text);
}

void write_tensors(CpuWriter& out, const std::string& type, const Values& values, bool written) {
    std::string rows;
    for (i64 position = 0; position < length(values); ++position) {
        Value* value = values[position];
        const std::string shape = fmt::format("{}_shape{}", written ? "output" : "input", position);
        out.line("const i64 {}[] = {{{}}};", shape, value->rank() > 0 ? out.sizes(value->shape()) : "1");
        rows += fmt::format("{{{}, {}, {}}}, ", written ? out.output(value) : out.input(value), shape, value->rank());
    }
    out.line("const custom::{} {}[] = {{{}{{}}}};", type, written ? "outputs" : "inputs", rows);
}

template <class T>
std::string write_items(CpuWriter& out, const std::string& name, const std::vector<T>& items) {
    if (items.empty()) {
        return "{}";
    }
    out.line("static constexpr {} {}[] = {{{}}};", dtype_of<T>(), name,
             join(items, ", ", [](T item) { return literal_text(dtype_of<T>(), Scalar::of(item)); }));
    return fmt::format("{{{}, {}}}", name, items.size());
}

void write_attributes(CpuWriter& out, const std::vector<CustomCall::Attribute>& attributes) {
    std::string rows;
    for (i64 position = 0; position < length(attributes); ++position) {
        const CustomCall::Attribute& attribute = attributes[position];
        const std::string integers = write_items(out, fmt::format("integers{}", position), attribute.integers);
        const std::string reals = write_items(out, fmt::format("reals{}", position), attribute.reals);
        rows += fmt::format("{{{}, {}, {}, {}}}, ", string_literal(attribute.name), integers, reals,
                            attribute.text.empty() ? "nullptr" : string_literal(attribute.text[0]));
    }
    out.line("static constexpr custom::Attribute attributes[] = {{{}{{}}}};", rows);
}

Launches emit_custom(const Node& node, Tuning /*tuning*/) {
    constexpr i64 kGuessedCost = 16;  // for each element of the first output
    const CustomCall& call = *node.as<CustomCall>();
    const bool computes = call.function == CustomCall::Function::kCompute;
    CpuWriter out(computes ? "custom.compute" : "custom.shape", Tuning::kTuned, "general/custom.h");
    write_tensors(out, "Input", call.inputs, false);
    write_tensors(out, "Output", computes ? node.results() : Values(), true);
    write_attributes(out, call.attributes);
    out.line("const custom::Call call(task, inputs, outputs, attributes);");

    const std::span<const Size> shape = node.result()->shape();
    const Size rows = product(shape.first(shape.size() > 1 ? shape.size() - 1 : shape.size()));
    if (computes) {
        out.line("custom::dispatch({}::compute, call, {}, begin, end);", namespace_of(*call.source), out.size(rows));
    } else {
        const std::string sizes = out.output(node.result());
        out.line("__builtin_memset({}, -1, {} * sizeof(i64));", sizes,
                 out.size(rows));  // so that one left out is noticed
        out.line("{}::shape(call, {});", namespace_of(*call.source), sizes);
    }
    out.define(definitions(*call.source));
    return {out.finish({.units = computes ? max(rows, 1) : 1, .operations = node.result()->count() * kGuessedCost})};
}

}  // namespace

std::string custom_code_alone(const CustomSource& source, bool needs_shape, const std::string& caller) {
    return fmt::format(R"(#include "kernels/general/custom.h"
{0}
namespace ingot::INGOT_ISA {{
extern "C" __attribute__((visibility("default"))) void {1}(const custom::Call& call, i64* sizes) {{
    custom::dispatch({2}::compute, call, sizes[0], sizes[1], sizes[2]);
    {3}
}}
}}
)",
                       definitions(source), caller, namespace_of(source),
                       needs_shape ? namespace_of(source) + "::shape(call, sizes);" : "");
}

Methods custom_methods() { return {plain_method("custom", "custom", emit_custom)}; }

}  // namespace ingot::cpu
