#include "backends/common/kernel_writer.h"

#include <algorithm>

#include "ir/operations/basic.h"
#include "plan/size_text.h"
#include "support/error.h"

namespace ingot {

std::string KernelWriter::input(Value* value) { return buffer({.value = without_reshapes(value)}, value->dtype()); }

std::string KernelWriter::buffer(const Argument& argument, DType dtype) {
    const auto position =
        std::ranges::find(launch_.buffers, argument.value, &Argument::value) - launch_.buffers.begin();
    if (position == length(pointers_)) {
        launch_.buffers.push_back(argument);
        pointers_.push_back({.name = fmt::format("{}{}", argument.is_written ? "out" : "in", position),
                             .dtype = dtype,
                             .qualifier = argument.is_written ? "" : "const "});
    }
    return pointers_[position].name;
}

std::string KernelWriter::size(const Size& size) {
    return size_text(size, [&](const AtomPointer& factor) { return atom(factor); });
}

std::string KernelWriter::argument(const Size& size) { return fmt::format("s{}", find_or_add(launch_.sizes, size)); }

std::string KernelWriter::offset_in(Value* value, const Size& position) {
    std::vector<Term> terms;
    std::ranges::copy_if(position.terms(), std::back_inserter(terms), [](const Term& term) {
        return std::ranges::all_of(term.factors, [](const AtomPointer& factor) { return factor->index_mask == 0; });
    });
    const Size fixed = Size::from_terms(position.constant_term(), std::move(terms));
    // Neighbours count from one origin, so that the C++ compiler sees that they are.
    const auto is_near = [&](const Size& origin) {
        constexpr i64 kNear = 16;
        return std::abs((fixed - origin).constant().value_or(kNear)) < kNear;
    };
    Shape& origins = origins_[without_reshapes(value)];
    const auto near = std::ranges::find_if(origins, is_near);
    const Size origin = near != origins.end() ? *near : origins.emplace_back(fixed);
    const std::string rest = size(position - origin);
    return origin == 0 ? rest : fmt::format("({} + {})", argument(origin), rest);
}

std::string KernelWriter::atom(const AtomPointer& atom) {
    const Size key(atom);
    if (atom->index_mask == 0) {
        return argument(key);
    }
    if (atom->kind == Atom::Kind::kIndex) {
        return scope().indices.at(atom->id);
    }
    if (!scope().atoms.contains(key)) {
        const std::string formula = atom_formula(*atom, [&](const Size& one) { return size(one); }, suffix_for(*atom));
        line("const {} {} = {};", type_of(key), scope().atoms[key] = new_name('n'), formula);
    }
    return scope().atoms.at(key);
}

void KernelWriter::open(std::string_view text) {
    lines(text);
    scopes_.push_back(scope());
}

void KernelWriter::close(std::string_view text) {
    scopes_.pop_back();
    lines(text);
}

void KernelWriter::name_accumulator(DType dtype, std::string name) {
    scope().expressions[accumulator(dtype)] = {.text = std::move(name), .varying = scope().lane_index.has_value()};
}

std::string KernelWriter::expression(const Expr& expr) {
    const Operand result = operand(expr);
    return scope().lane_index && !result.varying ? fmt::format("splat({})", result.text) : result.text;
}

KernelWriter::Operand KernelWriter::operand(const Expr& expr) {
    using Kind = Expr::Kind;
    if (const auto known = scope().expressions.find(expr); known != scope().expressions.end()) {
        return known->second;
    }
    INGOT_ASSERT(expr.kind() != Kind::kAccumulator);
    Operand result;
    if (expr.kind() == Kind::kLoad || expr.kind() == Kind::kGuard) {
        result = expr.kind() == Kind::kLoad ? compute_load(expr) : compute_guard(expr);
    } else {
        result = compute(expr, mapped(expr->arguments, [&](const Expr& argument) { return operand(argument); }));
    }
    if (expr.kind() != Kind::kConstant && expr.kind() != Kind::kSize && expr.kind() != Kind::kGuard) {
        const std::string name = new_name('v');
        line("const {} {} = {};", type_of(expr.dtype(), result.varying), name, std::exchange(result.text, name));
    }
    return scope().expressions[expr] = result;
}

KernelWriter::Operand KernelWriter::compute_load(const Expr& expr) {
    const Address address = address_of(expr);
    std::string offset = offset_in(expr->source, address.offset);
    for (const auto& [index, stride] : address.data_terms) {
        offset += " + (i64)" + operand(index).text;
        offset += " * " + size(stride);
    }
    const std::string pointer = input(expr->source);
    const std::optional<i64> lanes = scope().lane_index;
    const Size stride = lanes ? stride_along(address.offset, *lanes).value() : 0;
    if (stride == 0) {
        return {.text = fmt::format("{}[{}]", pointer, offset)};
    }
    return {.text = fmt::format("load(lanes, {} + {}{})", pointer, offset, stride == 1 ? "" : ", " + size(stride)),
            .varying = true};
}

bool KernelWriter::varies(const Expr& expr) const {
    const std::optional<i64> lanes = scopes_.back().lane_index;
    return lanes && has_part(expr, [&](const Expr& part) {
               return part.kind() == Expr::Kind::kLoad ? address_of(part).offset.uses_index(*lanes)
                                                       : part.kind() == Expr::Kind::kAccumulator;
           });
}

KernelWriter::Operand KernelWriter::compute_guard(const Expr& expr) {
    const std::string condition = operand(expr.argument(0)).text;
    const Operand result{.text = new_name('v'), .varying = varies(expr)};
    line("{} {};", type_of(expr.dtype(), result.varying), result.text);
    const auto assign = [&](const Expr& side) {
        line("{} = {};", result.text, result.varying ? expression(side) : operand(side).text);
    };
    open(fmt::format("if ({}) {{", condition));
    assign(expr.argument(1));
    scopes_.pop_back();
    open("} else {");
    assign(expr.argument(2));
    close();
    return result;
}

Launch KernelWriter::finish_with(std::string body, Work work) {
    INGOT_ASSERT(scopes_.size() == 1);
    launch_.kernel.body = std::move(body);
    launch_.work = std::move(work);
    return std::move(launch_);
}

}  // namespace ingot
