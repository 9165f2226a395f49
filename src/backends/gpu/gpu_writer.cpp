#include "backends/gpu/gpu_writer.h"

#include <algorithm>
#include <cmath>

#include "plan/size_text.h"

namespace ingot::gpu {
namespace {

using Kind = Expr::Kind;

double magnitude_of(Range range) {
    return std::max(std::abs(static_cast<double>(range.low)), std::abs(static_cast<double>(range.high)));
}

/// Whether every partial product and partial sum fits in 32 bits.
bool is_narrow(const Size& size) {
    double bound = std::abs(static_cast<double>(size.constant_term()));
    for (const Term& term : size.terms()) {
        double part = std::abs(static_cast<double>(term.coefficient));
        for (const AtomPointer& factor : term.factors) {
            part *= std::max(magnitude_of(factor->range), 1.0);
        }
        bound += part;
    }
    return bound <= static_cast<double>(kLargestNarrowedSize);
}

std::string gpu_literal(DType dtype, Scalar value) {
    if (dtype == DType::kF32) {
        return std::isfinite(value.as<float>()) ? literal_text(dtype, value)
                                                : fmt::format("float_of_bits({:#x}U)", value.as<u32>());
    }
    const i64 number = value.as<i64>();
    const bool is_short = number > std::numeric_limits<i32>::min() && number <= std::numeric_limits<i32>::max();
    return is_short ? fmt::format("({}){}", gpu_type(dtype), number)
                    : fmt::format("({}){:#x}UL", gpu_type(dtype), value.as<u64>());
}

std::string converted(const std::string& operand, DType from, DType to) {
    if (to == DType::kBool) {
        return operand + " != 0";
    }
    if (!is_float(from) || is_float(to)) {
        return fmt::format("({}){}", gpu_type(to), operand);
    }
    const char* through = to == DType::kI64 ? "i64" : (to == DType::kU32 || to == DType::kU64 ? "u64" : "i32");
    return fmt::format("({}){}_of_float({})", gpu_type(to), through, operand);
}

bool has_float64(const Expr& expr) {
    return has_part(expr, [](const Expr& part) { return part.dtype() == DType::kF64; });
}

bool uses_float64(const Node& node) {
    struct Finder final : FieldVisitor {
        bool found = false;

        using FieldVisitor::field;
        void field(std::string_view /*name*/, Expr& expr) override { found = found || (expr && has_float64(expr)); }
    } finder;
    node.operation().visit(finder);
    return finder.found || node.result()->dtype() == DType::kF64;
}

/// OpenCL promises 1024 bytes of parameters, and a buffer takes two words there.
bool has_room_for_parameters(const Launch& launch) {
    constexpr i64 kWordsForFaults = 3;
    return (2 * length(launch.buffers)) + length(launch.sizes) + kWordsForFaults <= 128;
}

}  // namespace

std::string gpu_type(DType dtype) { return to_string(dtype == DType::kBool ? DType::kU8 : dtype); }

GpuWriter::GpuWriter(std::string name, i64 threads, const std::string& header)
    : KernelWriter(std::move(name), "gpu/" + header) {
    include("gpu/arithmetic.h");
    launch().kernel.threads = threads;
    launch().kernel.resident_blocks = kResidentThreads / threads;
}

std::string GpuWriter::scratch(DType dtype, const Size& count) {
    launch().work.scratch_bytes = count * byte_width(dtype);
    return buffer({.is_written = true}, dtype);
}

std::string GpuWriter::fault(const std::string& message) {
    return fmt::format("fault, (i32)first_message + {}", find_or_add(launch().kernel.faults, message));
}

std::string GpuWriter::size(const Size& size) {
    const bool widen = !is_narrow(size);
    return size_text(size, [&](const AtomPointer& factor) {
        // Parameters are i64, and an index may be either.
        const char* conversion = widen ? "(i64)" : (factor->index_mask == 0 ? "(i32)" : "");
        return conversion + atom(factor);
    });
}

std::string GpuWriter::narrowed(const Size& size) {
    INGOT_ASSERT(!size.has_index());
    if (is_narrow(size)) {
        return this->size(size);
    }
    find_or_add(launch().narrowed, size);
    return "(i32)" + this->size(size);
}

const char* GpuWriter::counter_type(const Size& extent) { return is_narrow(extent) ? "i32" : "i64"; }

std::string GpuWriter::suffix_for(const Atom& atom) const {
    return std::ranges::all_of(atom.arguments, is_narrow) ? "_i32" : "_i64";
}

Size GpuWriter::name_index(i64 id, const Size& extent, std::string name) {
    KernelWriter::name_index(id, std::move(name));
    return Size::index(id, extent);
}

Size GpuWriter::define_index(i64 id, const Size& extent, const std::string& name, const std::string& value) {
    line("const {} {} = {};", counter_type(extent), name, value);
    return name_index(id, extent, name);
}

Size GpuWriter::each_element(const Size& count) {
    const Size element =
        define_index(kElementIndex, count, "element",
                     fmt::format("({})block_x() * {} + thread_index()", counter_type(count), launch().kernel.threads));
    line("if (element >= {}) {{\nreturn;\n}}", size(count));
    return element;
}

GpuWriter::Operand GpuWriter::compute(const Expr& expr, std::vector<Operand> operands) {
    const auto list = [&] { return join(operands, ", ", [](const Operand& one) { return one.text; }); };
    switch (expr.kind()) {
        case Kind::kConstant: return {gpu_literal(expr.dtype(), expr->constant)};
        case Kind::kSize: return {"(" + converted(size(expr->size), DType::kI64, expr.dtype()) + ")"};
        case Kind::kApply:
            return {fmt::format("{}_{}({})", traits(expr->function).name, gpu_type(expr.argument(0).dtype()), list())};
        case Kind::kSelect: return {fmt::format("{} ? {} : {}", operands[0].text, operands[1].text, operands[2].text)};
        case Kind::kCast: return {converted(list(), expr.argument(0).dtype(), expr.dtype())};
        case Kind::kBitCast:
            return {fmt::format("{}({})", is_float(expr.dtype()) ? "float_of_bits" : "bits_of_float", list())};
        default:
            operands.resize(2, {"0"});
            line("raise_fault({}, {});", fault(expr->message), list());
            return {"0"};
    }
}

void GpuWriter::store(const Node& node, const Expr& epilogue, const Shape& indices, DType value_type,
                      const std::string& value) {
    line("const {} value = {};", gpu_type(value_type), value);
    name_accumulator(value_type, "value");
    const std::string stored = expression(substitute_indices(epilogue, indices));
    const std::string position = size(linearize(indices, node.result()->shape()));
    line("{}[{}] = {};", output(node.result()), position, stored);
}

Launch GpuWriter::finish(const Size& blocks, const Size& operations) {
    const bool raises = !launch().kernel.faults.empty();
    std::vector<std::string> declarations(raises ? 1 : 0, "Fault, fault");
    for (const Pointer& pointer : pointers()) {
        declarations.push_back(fmt::format("{}{}, {}", pointer.qualifier, gpu_type(pointer.dtype), pointer.name));
    }
    std::string parameters = join(declarations, ", ", [](const std::string& one) { return "GPU_BUFFER(" + one + ")"; });
    for (i64 position = 0; position < length(launch().sizes); ++position) {
        parameters += fmt::format(", i64 s{}", position);
    }
    const std::string opening =
        join(declarations, "", [](const std::string& one) { return "GPU_OPEN(" + one + ");\n"; });
    return finish_with(
        fmt::format("({}{}) {{\n{}{}}}", parameters, raises ? ", i64 first_message" : "", opening, text()),
        {.units = blocks, .operations = operations, .scratch_bytes = launch().work.scratch_bytes});
}

Launch GpuWriter::finish_elements(const Size& count, const Size& operations) {
    return finish(ceil_div(count, launch().kernel.threads), operations);
}

bool surely_fits(const Expr& epilogue) {
    constexpr std::size_t kFewLoads = 8;
    return !has_float64(epilogue) && loads_in(epilogue).size() <= kFewLoads;
}

const char* objection_to(const Node& node, const std::function<Launches()>& launches) {
    if (uses_float64(node)) {
        return "it uses float64";
    }
    return std::ranges::all_of(launches(), has_room_for_parameters) ? nullptr : "it has too many operands";
}

Method device_method(const char* name, const char* operation, Launches (*launches)(const Node&),
                     const char* (*refusal)(const Node&)) {
    return {name, operation, [=](const Node& node, const Request& /*request*/) -> Answer {
                const char* reason = refusal != nullptr ? refusal(node) : nullptr;
                reason = reason != nullptr ? reason : objection_to(node, [&] { return launches(node); });
                return reason != nullptr
                           ? Answer(reason)
                           : as_it_stands(node, {.vector_operations = estimate(node.result()->count())}, launches);
            }};
}

}  // namespace ingot::gpu
