// Walking, rewriting and classifying expressions.
#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "ir/expr/expr.h"
#include "ir/graph/graph.h"
#include "support/error.h"

namespace ingot {
namespace {

using Kind = Expr::Kind;

void visit_parts(const Expr& expr, const std::function<void(const Expr&)>& visit, std::unordered_set<Expr>& seen) {
    if (seen.insert(expr).second) {
        for (const Expr& argument : expr->arguments) {
            visit_parts(argument, visit, seen);
        }
        visit(expr);
    }
}

Expr with_arguments(const Expr& expr, Exprs arguments) {
    switch (expr.kind()) {
        case Kind::kLoad: return load(expr->source, std::move(arguments));
        case Kind::kApply: return apply(expr->function, std::move(arguments));
        case Kind::kCast: return cast(expr.dtype(), arguments[0]);
        case Kind::kBitCast: return bit_cast(expr.dtype(), arguments[0]);
        case Kind::kSelect: return select(arguments[0], arguments[1], arguments[2]);
        case Kind::kGuard: return guard(arguments[0], arguments[1], arguments[2]);
        case Kind::kFault: return fault(expr.dtype(), expr->message, arguments);
        default: return expr;
    }
}

/// Floats, i32 and bools have vector arithmetic. Narrower integers are only loaded, converted and stored.
bool computes_in_lanes(DType dtype) { return is_float(dtype) || dtype == DType::kI32 || dtype == DType::kBool; }
bool fits_in_lanes(DType dtype) { return computes_in_lanes(dtype) || byte_width(dtype) < 4; }

bool applies_in_lanes(const Expr& expr) {
    const FunctionTraits& about = traits(expr->function);
    const DType operands = expr.argument(0).dtype();
    if (operands == DType::kBool) {
        return about.has_vector_form && about.operands == OperandTypes::kBits;
    }
    constexpr std::array kScalarInDoubles{Function::kPower, Function::kSin, Function::kCos, Function::kErf};
    if (operands == DType::kF64 && std::ranges::count(kScalarInDoubles, expr->function) > 0) {
        return false;
    }
    return about.has_vector_form && computes_in_lanes(operands) && (is_float(operands) || !expr.is(Function::kDivide));
}

}  // namespace

void for_each_part(const Expr& root, const std::function<void(const Expr&)>& visit) {
    std::unordered_set<Expr> seen;
    visit_parts(root, visit, seen);
}

bool has_part(const Expr& root, const std::function<bool(const Expr&)>& matches) {
    bool found = false;
    for_each_part(root, [&](const Expr& part) { found = found || matches(part); });
    return found;
}

bool has_part(const Expr& root, Kind kind) {
    return has_part(root, [&](const Expr& part) { return part.kind() == kind; });
}

Exprs loads_in(const Expr& root) {
    Exprs loads;
    for_each_part(root, [&](const Expr& part) {
        if (part.kind() == Kind::kLoad) {
            loads.push_back(part);
        }
    });
    return loads;
}

Expr transform(const Expr& root, const std::function<Expr(const Expr&)>& replace) {
    std::unordered_map<Expr, Expr> done;
    for_each_part(root, [&](const Expr& part) {
        const Exprs arguments = mapped(part->arguments, [&](const Expr& argument) { return done.at(argument); });
        if (arguments == part->arguments) {
            done.emplace(part, replace(part));
            return;
        }
        // What folds to a leaf or to one of its arguments consists of parts that have been replaced already.
        const Expr rebuilt = with_arguments(part, arguments);
        const bool folded = rebuilt->arguments.empty() || std::ranges::count(arguments, rebuilt) != 0;
        done.emplace(part, folded ? rebuilt : replace(rebuilt));
    });
    return done.at(root);
}

Expr with_part_replaced(const Expr& root, const Expr& part, const Expr& replacement) {
    return transform(root, [&](const Expr& other) { return other == part ? replacement : other; });
}

Expr substitute_indices(const Expr& root, const Shape& indices) {
    return transform(root, [&](const Expr& part) {
        return part.kind() == Kind::kSize ? size_as(part.dtype(), substitute_indices(part->size, indices)) : part;
    });
}

Expr substitute_accumulator(const Expr& root, const Expr& replacement) {
    return transform(root, [&](const Expr& part) { return part.kind() == Kind::kAccumulator ? replacement : part; });
}

std::optional<Shape> static_indices(const Expr& load) {
    Shape indices;
    for (const Expr& argument : load->arguments) {
        const std::optional<Size> index = argument.as_size();
        if (!index) {
            return std::nullopt;
        }
        indices.push_back(*index);
    }
    return indices;
}

Address address_of(const Expr& load) {
    INGOT_ASSERT(load.kind() == Kind::kLoad);
    const Shape strides = compact_strides(load->source->shape());
    Address address;
    for (i64 axis = 0; axis < length(strides); ++axis) {
        if (const std::optional<Size> index = load.argument(axis).as_size()) {
            address.offset += *index * strides[axis];
        } else {
            address.data_terms.emplace_back(load.argument(axis), strides[axis]);
        }
    }
    return address;
}

bool uses_index(const Expr& root, i64 index_id) {
    return has_part(root, [&](const Expr& part) { return part->size.uses_index(index_id); });
}

bool is_vectorizable(const Expr& root, i64 index_id) {
    // A part that is in neither set has one value for all lanes, and is computed as a scalar of any type.
    std::unordered_set<Expr> varying;
    std::unordered_set<Expr> impossible;
    const auto varies = [&](const Expr& expr) { return varying.contains(expr) || impossible.contains(expr); };
    for_each_part(root, [&](const Expr& part) {
        bool vector = std::ranges::any_of(part->arguments, varies);
        bool possible =
            std::ranges::none_of(part->arguments, [&](const Expr& one) { return impossible.contains(one); });
        switch (part.kind()) {
            case Kind::kSize: vector = part->size.uses_index(index_id), possible = false; break;
            case Kind::kAccumulator: vector = true; break;
            case Kind::kApply: possible = possible && applies_in_lanes(part); break;
            case Kind::kGuard: possible = possible && !varies(part.argument(0)); break;
            case Kind::kSelect: possible = possible && computes_in_lanes(part.dtype()); break;
            case Kind::kFault: possible = false; break;
            case Kind::kLoad: {
                const Address address = address_of(part);
                const bool scattered = std::ranges::any_of(address.data_terms, varies, &std::pair<Expr, Size>::first);
                vector = scattered || address.offset.uses_index(index_id);
                possible = !scattered && stride_along(address.offset, index_id).has_value();
                break;
            }
            default: break;
        }
        if (vector) {
            (possible && fits_in_lanes(part.dtype()) ? varying : impossible).insert(part);
        }
    });
    return !impossible.contains(root) && fits_in_lanes(root.dtype());
}

bool is_linear_in(const Expr& root, i64 index_id) {
    std::unordered_set<Expr> nonlinear;
    const auto is_nonlinear = [&](const Expr& expr) { return nonlinear.contains(expr); };
    for_each_part(root, [&](const Expr& part) {
        bool linear = !part->size.uses_index(index_id) && std::ranges::none_of(part->arguments, is_nonlinear);
        if (part.kind() == Kind::kLoad) {
            const Address address = address_of(part);
            linear = stride_along(address.offset, index_id) &&
                     std::ranges::none_of(address.data_terms, is_nonlinear, &std::pair<Expr, Size>::first);
        }
        if (!linear) {
            nonlinear.insert(part);
        }
    });
    return !is_nonlinear(root);
}

bool reads_neighbours(const Expr& root, i64 index_id) {
    return std::ranges::all_of(loads_in(root), [&](const Expr& element) {
        const std::optional<Size> stride = stride_along(address_of(element).offset, index_id);
        return stride && stride->range().low >= 0 && stride->range().high <= 1;
    });
}

i64 cost_of(const Expr& root) {
    i64 cost = 0;
    for_each_part(root, [&](const Expr& part) {
        cost += static_cast<i64>(part.kind() != Kind::kConstant && part.kind() != Kind::kSize);
    });
    return cost;
}

std::string to_string(const Expr& expr) {
    if (!expr) {
        return "none";
    }
    const std::string arguments = join(expr->arguments);
    switch (expr.kind()) {
        case Kind::kConstant:
            return with_type(expr.dtype(), [&]<class T>(T) { return fmt::format("{}", +expr->constant.as<T>()); });
        case Kind::kSize: return to_string(expr->size);
        case Kind::kLoad: return fmt::format("%{}[{}]", expr->source->id(), arguments);
        case Kind::kAccumulator: return "accumulator";
        case Kind::kApply: return fmt::format("{}({})", traits(expr->function).name, arguments);
        case Kind::kCast: return fmt::format("{}({})", expr.dtype(), arguments);
        case Kind::kBitCast: return fmt::format("bit_cast<{}>({})", expr.dtype(), arguments);
        case Kind::kSelect: return fmt::format("select({})", arguments);
        case Kind::kGuard: return fmt::format("guard({})", arguments);
        case Kind::kFault: break;
    }
    return fmt::format("fault({})", arguments);
}

}  // namespace ingot
