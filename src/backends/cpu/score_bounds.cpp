// A score's expression once more, in the arithmetic of kernels/math/interval.h.
//
// Positions give their bounds at once, so the cost does not grow with the patch. What is loaded is searched for its
// extremes. Any part that intervals do not cover can be anything, which only means that less is skipped.
#include "backends/cpu/score_bounds.h"

#include <algorithm>

#include "ir/operations/attention.h"

namespace ingot::cpu {
namespace {

using Kind = Expr::Kind;

constexpr const char* kAnything = "Interval{}";

/// The function that bounds `part` by the bounds of its arguments, or null.
const char* function_for(const Expr& part) {
    const DType operands = part.argument(0).dtype();
    const auto only_if = [](bool is_covered, const char* name) { return is_covered ? name : nullptr; };
    switch (part->function) {
        case Function::kAnd: return only_if(operands == DType::kBool, "minimum");
        case Function::kOr: return only_if(operands == DType::kBool, "maximum");
        case Function::kXor: return only_if(operands == DType::kBool, "subtract");
        case Function::kAdd:
        case Function::kSubtract:
        case Function::kMultiply:
        case Function::kDivide:
        case Function::kMinimum:
        case Function::kMaximum:
        case Function::kNegate:
        case Function::kAbs:
        case Function::kLess:
        case Function::kLessEqual:
        case Function::kEqual:
        case Function::kFloor:
        case Function::kTanh: return traits(part->function).name;
        default: return nullptr;
    }
}

class BoundsWriter {
public:
    explicit BoundsWriter(CpuWriter& out) : out_(out) {}

    std::string bounds(const Expr& part) {
        if (!names_.contains(part)) {
            const std::string text = formula(part);
            const std::string name = fmt::format("b{}", names_.size());
            out_.line("const Interval {} = as<{}>({});", name, part.dtype(), text);
            names_[part] = name;
        }
        return names_.at(part);
    }

private:
    std::string call(const char* function, const Exprs& arguments) {
        return fmt::format("{}({})", function, join(mapped(arguments, [&](const Expr& one) { return bounds(one); })));
    }

    std::string formula(const Expr& part) {
        const bool has_products = has_part(part, Kind::kAccumulator);
        if (!has_products && !uses_index(part, Attention::kQuery) && !uses_index(part, Attention::kKey)) {
            return fmt::format("only(static_cast<double>({}))", out_.expression(part));
        }
        switch (part.kind()) {
            case Kind::kAccumulator: return "products";
            case Kind::kSize: return formula(part->size);
            case Kind::kCast: return bounds(part.argument(0));
            case Kind::kSelect: return call("select", part->arguments);
            case Kind::kApply:
                return function_for(part) != nullptr ? call(function_for(part), part->arguments) : kAnything;
            case Kind::kGuard:
                // Only the chosen side may load or fail.
                if (loads_in(part).empty() && !has_part(part, Kind::kFault)) {
                    return call("select", part->arguments);
                }
                [[fallthrough]];
            case Kind::kLoad: return has_products ? kAnything : search(part);
            default: return kAnything;
        }
    }

    std::string formula(const Size& size) {
        if (const Atom* atom = size.as_atom()) {
            return formula(*atom);
        }
        std::string sum = bounds(Size(size.constant_term()));
        for (const Term& term : size.terms()) {
            std::string product = bounds(Size(term.coefficient));
            for (const AtomPointer& factor : term.factors) {
                product = fmt::format("as<i64>(multiply({}, {}))", product, bounds(Size(factor)));
            }
            sum = fmt::format("as<i64>(add({}, {}))", sum, product);
        }
        return sum;
    }

    std::string formula(const Atom& atom) {
        const Exprs arguments(atom.arguments.begin(), atom.arguments.end());
        // Of the difference, in which what both sides have cancels.
        const auto compared = [&](const char* function) {
            return call(function, {atom.arguments[0] - atom.arguments[1], Size(0)});
        };
        switch (atom.kind) {
            case Atom::Kind::kIndex:
                return atom.id == Attention::kQuery ? "positions(patch.first_query, patch.queries)"
                                                    : "positions(patch.first_key, patch.keys)";
            case Atom::Kind::kFloorDiv: return call("floor_div", arguments);
            case Atom::Kind::kMin: return call("minimum", arguments);
            case Atom::Kind::kMax: return call("maximum", arguments);
            case Atom::Kind::kLess: return compared("less");
            case Atom::Kind::kEqual: return compared("equal");
            case Atom::Kind::kSelect: return call("select", arguments);
            default: return kAnything;
        }
    }

    std::string search(const Expr& part) {
        const bool by_query = uses_index(part, Attention::kQuery);
        const Expr as_float = cast(DType::kF32, part);
        const bool in_lanes = by_query && (part == as_float || part.dtype() == DType::kBool) &&
                              is_vectorizable(as_float, Attention::kQuery);
        const std::string name = fmt::format("element{}", searches_++);
        out_.include("attention/mask_bounds.h");
        open_for_score(out_, fmt::format("const auto {} = [=]({}", name, in_lanes ? "auto lanes, " : ""));
        if (in_lanes) {
            out_.use_lanes(Attention::kQuery);
        }
        out_.line("return {};", out_.expression(in_lanes ? as_float : part));
        out_.close("};");
        return fmt::format("{}({{patch.first_query, {}, patch.first_key, {}}}, {})",
                           in_lanes ? "bounds_in_lanes" : "bounds_over", by_query ? "patch.queries" : "1",
                           uses_index(part, Attention::kKey) ? "patch.keys" : "1", name);
    }

    CpuWriter& out_;
    std::unordered_map<Expr, std::string> names_;
    int searches_ = 0;
};

}  // namespace

void open_for_score(CpuWriter& out, const std::string& start) {
    out.open(start + "i64 query, i64 key) INGOT_INLINE_LAMBDA {");
    out.name_index(Attention::kQuery, "query");
    out.name_index(Attention::kKey, "key");
}

std::string write_score_bounds(CpuWriter& out, const Expr& score) { return BoundsWriter(out).bounds(score); }

}  // namespace ingot::cpu
