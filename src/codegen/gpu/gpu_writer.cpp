#include "codegen/gpu/gpu_writer.h"

#include <algorithm>
#include <cmath>

#include "codegen/size_text.h"
#include "ir/operations.h"
#include "support/error.h"

namespace ingot {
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

}  // namespace

std::string gpu_type(DType dtype) { return to_string(dtype == DType::kBool ? DType::kU8 : dtype); }

GpuWriter::GpuWriter(std::string kernel_name, i64 threads, const std::string& header)
    : launch_{.kernel_name = std::move(kernel_name), .headers = {"arithmetic.h", header}, .threads = threads} {}

std::string GpuWriter::input(Value* value) {
    return buffer(without_reshapes(value), "const " + gpu_type(value->dtype()), "in");
}

std::string GpuWriter::output(Value* value) { return buffer(value, gpu_type(value->dtype()), "out"); }

std::string GpuWriter::scratch(DType dtype) { return buffer(nullptr, gpu_type(dtype), "scratch"); }

std::string GpuWriter::buffer(Value* value, const std::string& type, const char* stem) {
    const auto [entry, added] = buffer_names_.try_emplace(value, fmt::format("{}{}", stem, launch_.buffers.size()));
    if (added) {
        launch_.buffers.push_back(value);
        buffer_declarations_.push_back(fmt::format("{}, {}", type, entry->second));
    }
    return entry->second;
}

std::string GpuWriter::fault(const std::string& message) {
    const auto position = std::ranges::find(launch_.faults, message) - launch_.faults.begin();
    if (position == length(launch_.faults)) {
        launch_.faults.push_back(message);
    }
    return fmt::format("fault, (i32)first_message + {}", position);
}

std::string GpuWriter::size(const Size& size) {
    const bool widen = !is_narrow(size);
    return size_text(size, [&](const AtomPointer& factor) {
        const bool is_wide = !is_narrow(Size(factor)) && factor->kind != Atom::Kind::kIndex;
        return (widen && !is_wide ? "(i64)" : "") + atom(factor);
    });
}

std::string GpuWriter::narrowed(const Size& size) {
    INGOT_ASSERT(!size.has_index());
    if (is_narrow(size)) {
        return this->size(size);
    }
    if (std::ranges::count(launch_.narrowed, size) == 0) {
        launch_.narrowed.push_back(size);
    }
    return "(i32)" + this->size(size);
}

const char* GpuWriter::counter_type(const Size& extent) { return is_narrow(extent) ? "i32" : "i64"; }

std::string GpuWriter::atom(const AtomPointer& atom) {
    const Size key(atom);
    if (atom->index_mask == 0) {
        const auto position = std::ranges::find(launch_.sizes, key) - launch_.sizes.begin();
        if (position == length(launch_.sizes)) {
            launch_.sizes.push_back(key);
        }
        return fmt::format("{}s{}", is_narrow(key) ? "(i32)" : "", position);
    }
    if (atom->kind == Atom::Kind::kIndex) {
        return scopes_.back().indices.at(atom->id);
    }
    if (!scopes_.back().atoms.contains(key)) {
        const std::string text = formula(*atom);
        line("const {} {} = {};", counter_type(key), scopes_.back().atoms[key] = new_name('n'), text);
    }
    return scopes_.back().atoms.at(key);
}

std::string GpuWriter::formula(const Atom& atom) {
    std::vector<std::string> texts;
    std::ranges::transform(atom.arguments, std::back_inserter(texts), [&](const Size& one) { return size(one); });
    const auto folded = [&](const char* function) {
        const char* type = std::ranges::all_of(atom.arguments, is_narrow) ? "i32" : "i64";
        std::string text = texts.front();
        for (const std::string& next : std::span(texts).subspan(1)) {
            text = fmt::format("{}_{}({}, {})", function, type, text, next);
        }
        return text;
    };
    switch (atom.kind) {
        case Atom::Kind::kFloorDiv:
            return folded(provably_at_most(0, atom.arguments[0]) && provably_at_most(0, atom.arguments[1])
                              ? "natural_div"
                              : "floor_div");
        case Atom::Kind::kMin: return folded("minimum");
        case Atom::Kind::kMax: return folded("maximum");
        case Atom::Kind::kBroadcast: return folded("broadcast");
        case Atom::Kind::kLess: return join(texts, " < ");
        case Atom::Kind::kEqual: return join(texts, " == ");
        case Atom::Kind::kSelect: return fmt::format("{} != 0 ? {} : {}", texts[0], texts[1], texts[2]);
        default: fail<InternalError>("a symbol or index has no formula");
    }
}

void GpuWriter::open(std::string_view text) {
    lines(text);
    scopes_.push_back(scopes_.back());
}

void GpuWriter::close(std::string_view text) {
    scopes_.pop_back();
    lines(text);
}

Size GpuWriter::name_index(i64 id, const Size& extent, std::string name) {
    scopes_.back().indices[id] = std::move(name);
    return Size::index(id, extent);
}

Size GpuWriter::define_index(i64 id, const Size& extent, const std::string& name, const std::string& value) {
    line("const {} {} = {};", counter_type(extent), name, value);
    return name_index(id, extent, name);
}

void GpuWriter::name_accumulator(DType dtype, std::string name) {
    scopes_.back().expressions[accumulator(dtype)] = std::move(name);
}

Size GpuWriter::each_element(const Size& count) {
    const Size element =
        define_index(kElementIndex, count, "element",
                     fmt::format("({})block_x() * {} + thread_index()", counter_type(count), launch_.threads));
    line("if (element >= {}) {{\nreturn;\n}}", size(count));
    return element;
}

std::string GpuWriter::expression(const Expr& expr) {
    if (const auto known = scopes_.back().expressions.find(expr); known != scopes_.back().expressions.end()) {
        return known->second;
    }
    std::string text = compute(expr);
    if (expr.kind() != Kind::kConstant && expr.kind() != Kind::kSize && expr.kind() != Kind::kGuard) {
        const std::string name = new_name('v');
        line("const {} {} = {};", gpu_type(expr.dtype()), name, std::exchange(text, name));
    }
    return scopes_.back().expressions[expr] = text;
}

std::string GpuWriter::compute(const Expr& expr) {
    if (expr.kind() == Kind::kLoad) {
        return compute_load(expr);
    }
    if (expr.kind() == Kind::kGuard) {
        return compute_guard(expr);
    }
    std::vector<std::string> operands;
    std::ranges::transform(expr->arguments, std::back_inserter(operands),
                           [&](const Expr& one) { return expression(one); });
    switch (expr.kind()) {
        case Kind::kConstant: return gpu_literal(expr.dtype(), expr->constant);
        case Kind::kSize: return "(" + converted(size(expr->size), DType::kI64, expr.dtype()) + ")";
        case Kind::kApply:
            return fmt::format("{}_{}({})", traits(expr->function).name, gpu_type(expr.argument(0).dtype()),
                               join(operands));
        case Kind::kSelect: return fmt::format("{} ? {} : {}", operands[0], operands[1], operands[2]);
        case Kind::kCast: return converted(operands[0], expr.argument(0).dtype(), expr.dtype());
        case Kind::kBitCast:
            return fmt::format("{}({})", is_float(expr.dtype()) ? "float_of_bits" : "bits_of_float", operands[0]);
        case Kind::kFault:
            operands.resize(2, "0");
            line("raise_fault({}, {});", fault(expr->message), join(operands));
            return "0";
        default: fail<InternalError>("the accumulator has no name here");
    }
}

std::string GpuWriter::compute_load(const Expr& expr) {
    const Address address = address_of(expr);
    std::string offset = size(address.offset);
    for (const auto& [index, stride] : address.data_terms) {
        offset += " + (i64)" + expression(index);
        offset += " * " + size(stride);
    }
    return fmt::format("{}[{}]", input(expr->source), offset);
}

std::string GpuWriter::compute_guard(const Expr& expr) {
    const std::string condition = expression(expr.argument(0));
    const std::string result = new_name('v');
    line("{} {};", gpu_type(expr.dtype()), result);
    open(fmt::format("if ({}) {{", condition));
    line("{} = {};", result, expression(expr.argument(1)));
    scopes_.pop_back();
    open("} else {");
    line("{} = {};", result, expression(expr.argument(2)));
    close();
    return result;
}

GpuLaunch GpuWriter::finish(const Size& blocks, const Size& operations) {
    INGOT_ASSERT(scopes_.size() == 1);
    if (!launch_.faults.empty()) {
        buffer_declarations_.insert(buffer_declarations_.begin(), "Fault, fault");
    }
    std::vector<std::string> parameters;
    std::string opening;
    for (const std::string& declaration : buffer_declarations_) {
        parameters.push_back(fmt::format("GPU_BUFFER({})", declaration));
        opening += fmt::format("GPU_OPEN({});\n", declaration);
    }
    for (i64 position = 0; position < length(launch_.sizes); ++position) {
        parameters.push_back(fmt::format("i64 s{}", position));
    }
    if (!launch_.faults.empty()) {
        parameters.emplace_back("i64 first_message");
    }
    launch_.definition = fmt::format("({}) {{\n{}{}}}", join(parameters), opening, text());
    launch_.blocks = blocks;
    launch_.operations = operations;
    return std::move(launch_);
}

GpuLaunch GpuWriter::finish_elements(const Size& count, const Size& operations) {
    return finish(ceil_div(count, launch_.threads), operations);
}

}  // namespace ingot
