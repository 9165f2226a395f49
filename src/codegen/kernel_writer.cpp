#include "codegen/kernel_writer.h"

#include <algorithm>

#include "codegen/size_text.h"
#include "ir/operations.h"
#include "support/error.h"

namespace ingot {

using Kind = Expr::Kind;

KernelWriter::KernelWriter(std::string kernel_name, Tuning tuning, const std::string& header)
    : launch_{.kernel_name = std::move(kernel_name), .tuning = tuning, .headers = {header}} {}

std::string KernelWriter::input(Value* value) { return buffer(value, "const ", "in"); }

std::string KernelWriter::output(Value* value) { return buffer(value, "", "out"); }

std::string KernelWriter::buffer(Value* value, const char* qualifier, const char* stem) {
    value = without_reshapes(value);
    const std::size_t position = launch_.buffers.size();
    const auto [entry, added] = buffer_names_.try_emplace(value, fmt::format("{}{}", stem, position));
    if (added) {
        launch_.buffers.push_back(value);
        arguments_.line("{0}{1}* const __restrict {2} = static_cast<{0}{1}*>(task.buffers[{3}]);", qualifier,
                        value->dtype(), entry->second, position);
    }
    return entry->second;
}

std::string KernelWriter::size(const Size& size) {
    return size_text(size, [&](const AtomPointer& factor) { return atom(factor); });
}

std::string KernelWriter::atom(const AtomPointer& atom) {
    const Size key(atom);
    if (atom->index_mask == 0) {
        const auto position = std::ranges::find(launch_.sizes, key) - launch_.sizes.begin();
        if (position == length(launch_.sizes)) {
            launch_.sizes.push_back(key);
            arguments_.line("const i64 s{0} = task.sizes[{0}];", position);
        }
        return fmt::format("s{}", position);
    }
    if (atom->kind == Atom::Kind::kIndex) {
        return scopes_.back().indices.at(atom->id);
    }
    if (!scopes_.back().atoms.contains(key)) {
        const std::string formula = atom_formula(*atom, [&](const AtomPointer& inner) { return this->atom(inner); });
        line("const i64 {} = {};", scopes_.back().atoms[key] = new_name('n'), formula);
    }
    return scopes_.back().atoms.at(key);
}

void KernelWriter::open(std::string_view text) {
    lines(text);
    scopes_.push_back(scopes_.back());
}

void KernelWriter::close(std::string_view text) {
    scopes_.pop_back();
    lines(text);
}

void KernelWriter::name_index(i64 id, std::string name) { scopes_.back().indices[id] = std::move(name); }

void KernelWriter::name_accumulator(DType dtype, std::string name) {
    Scope& scope = scopes_.back();
    scope.expressions[accumulator(dtype)] = {.text = std::move(name), .varying = scope.lane_index.has_value()};
}

std::string KernelWriter::expression(const Expr& expr) {
    const Operand result = operand(expr);
    return scopes_.back().lane_index && !result.varying ? fmt::format("splat({})", result.text) : result.text;
}

bool KernelWriter::is_ready(const Expr& expr) const {
    bool ready = true;
    for_each_part(expr, [&](const Expr& part) {
        for (i64 id = 0; id <= kColumnIndex && part->size.has_index(); ++id) {
            ready = ready && (!part->size.uses_index(id) || scopes_.back().indices.contains(id));
        }
        ready = ready && part.kind() != Kind::kAccumulator;
    });
    return ready;
}

void KernelWriter::hoist(const Expr& expr) {
    Exprs pending{expr};
    std::unordered_map<Expr, bool> seen;
    while (!pending.empty()) {
        const Expr next = pending.back();
        pending.pop_back();
        if (!seen.try_emplace(next).second) {
            continue;
        }
        if (is_ready(next)) {
            operand(next);
        } else if (next.kind() == Kind::kLoad) {
            const Address address = address_of(next);
            for (const Term& term : address.offset.terms()) {
                std::ranges::transform(term.factors, std::back_inserter(pending),
                                       [](const AtomPointer& factor) { return Expr(Size(factor)); });
            }
            std::ranges::transform(address.data_terms, std::back_inserter(pending), &std::pair<Expr, Size>::first);
        } else {
            const i64 always = next.kind() == Kind::kGuard ? 1 : length(next->arguments);
            pending.insert(pending.end(), next->arguments.begin(), next->arguments.begin() + always);
        }
    }
}

void KernelWriter::epilogue(const std::string& name, const Expr& expr, const Shape& shape, DType accumulator_type) {
    const std::span<const Size> leading(shape.begin(), shape.end() - 1);
    Shape indices = delinearize(Size::index(kRowIndex, product(leading)), leading);
    indices.push_back(Size::index(kColumnIndex, shape.back()));
    open(fmt::format("const auto {} = [=](auto lanes, i64 row, i64 column, auto value) INGOT_INLINE_LAMBDA {{", name));
    name_index(kRowIndex, "row");
    name_index(kColumnIndex, "column");
    use_lanes(kColumnIndex);
    name_accumulator(accumulator_type, "value");
    line("return {};", expression(substitute_indices(expr, indices)));
    close("};");
}

KernelWriter::Operand KernelWriter::operand(const Expr& expr) {
    if (const auto known = scopes_.back().expressions.find(expr); known != scopes_.back().expressions.end()) {
        return known->second;
    }
    Operand result = compute(expr);
    if (expr.kind() != Kind::kConstant && expr.kind() != Kind::kSize && expr.kind() != Kind::kGuard) {
        const std::string name = new_name('v');
        line("const auto {} = {};", name, std::exchange(result.text, name));
    }
    return scopes_.back().expressions[expr] = result;
}

KernelWriter::Operand KernelWriter::compute(const Expr& expr) {
    switch (expr.kind()) {
        case Kind::kConstant: return {.text = literal_text(expr.dtype(), expr->constant)};
        case Kind::kSize: return {.text = fmt::format("{}({})", expr.dtype(), size(expr->size))};
        case Kind::kLoad: return compute_load(expr);
        case Kind::kApply: return compute_call(expr, traits(expr->function).name);
        case Kind::kSelect: return compute_call(expr, "select");
        case Kind::kGuard: return compute_guard(expr);
        case Kind::kCast: {
            Operand source = operand(expr.argument(0));
            const bool is_mask = source.varying && expr.argument(0).dtype() == DType::kBool;
            source.text = fmt::format("convert<{}>({}{})", expr.dtype(), is_mask ? "-" : "", source.text);
            return source;
        }
        case Kind::kBitCast:
            return compute_call(
                expr, fmt::format(varies(expr) ? fmt::runtime("bit_cast<Vec<{}>>") : fmt::runtime("bit_cast<{}>"),
                                  expr.dtype()));
        case Kind::kFault: {
            const std::string shown =
                join(expr->arguments, "", [&](const Expr& number) { return ", " + operand(number).text; });
            return {.text = fmt::format("raise<{}>(task, {}{})", expr.dtype(), string_literal(expr->message), shown)};
        }
        case Kind::kAccumulator: break;
    }
    fail<InternalError>("the accumulator has no name here");
}

KernelWriter::Operand KernelWriter::compute_call(const Expr& expr, const std::string& function) {
    std::vector<Operand> operands;
    std::ranges::transform(expr->arguments, std::back_inserter(operands),
                           [&](const Expr& one) { return operand(one); });
    const bool varying = std::ranges::any_of(operands, &Operand::varying);
    const std::string list = join(operands, ", ", [&](const Operand& one) {
        return varying && !one.varying ? fmt::format("splat({})", one.text) : one.text;
    });
    return {.text = fmt::format("{}({})", function, list), .varying = varying};
}

KernelWriter::Operand KernelWriter::compute_load(const Expr& expr) {
    const Address address = address_of(expr);
    std::string offset = size(address.offset);
    for (const auto& [index, stride] : address.data_terms) {
        offset += " + " + operand(index).text;
        offset += " * " + size(stride);
    }
    const std::string pointer = input(expr->source);
    const std::optional<i64> lanes = scopes_.back().lane_index;
    const Size stride = lanes ? stride_along(address.offset, *lanes).value() : 0;
    if (stride == 0) {
        return {.text = fmt::format("{}[{}]", pointer, offset)};
    }
    return {.text = fmt::format("load(lanes, {} + {}{})", pointer, offset, stride == 1 ? "" : ", " + size(stride)),
            .varying = true};
}

bool KernelWriter::varies(const Expr& expr) const {
    const std::optional<i64> lanes = scopes_.back().lane_index;
    if (!lanes) {
        return false;
    }
    std::unordered_map<Expr, bool> varying;
    for_each_part(expr, [&](const Expr& part) {
        varying[part] =
            part.kind() == Kind::kLoad
                ? address_of(part).offset.uses_index(*lanes)
                : part.kind() == Kind::kAccumulator ||
                      std::ranges::any_of(part->arguments, [&](const Expr& one) { return varying.at(one); });
    });
    return varying.at(expr);
}

KernelWriter::Operand KernelWriter::compute_guard(const Expr& expr) {
    const std::string condition = operand(expr.argument(0)).text;
    const Operand result{.text = new_name('v'), .varying = varies(expr)};
    line("{} {};", result.varying ? fmt::format("Vec<{}>", expr.dtype()) : to_string(expr.dtype()), result.text);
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

Launch KernelWriter::finish(Work work) {
    INGOT_ASSERT(scopes_.size() == 1);
    launch_.body = arguments_.text() + text();
    launch_.work = std::move(work);
    return std::move(launch_);
}

}  // namespace ingot
