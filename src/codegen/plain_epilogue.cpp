#include "codegen/plain_epilogue.h"

#include <cmath>

namespace ingot {
namespace {

bool reads_at(const Expr& element, const Size& offset) {
    if (element.kind() != Expr::Kind::kLoad || element.dtype() != DType::kF32) {
        return false;
    }
    const Address address = address_of(element);
    return address.data_terms.empty() && address.offset == offset;
}

/// Takes `function(rest, bound)` off the outside of `epilogue`, and returns the bound.
Expr peel_bound(Expr& epilogue, Function function, double otherwise) {
    const std::optional<double> bound = epilogue.is(function) ? epilogue.argument(1).as_number() : std::nullopt;
    if (!bound || std::isnan(*bound)) {
        return literal(DType::kF32, otherwise);
    }
    epilogue = Expr(epilogue.argument(0));
    return literal(DType::kF32, *bound);
}

/// Takes the addition of an element at `offset` off the outside of `epilogue`, and returns its tensor, or null.
Value* peel_addend(Expr& epilogue, const Size& offset, const std::function<bool(const Value*)>& suits) {
    for (const i64 side : {1, 0}) {
        if (epilogue.is(Function::kAdd) && reads_at(epilogue.argument(side), offset) &&
            suits(epilogue.argument(side)->source)) {
            Value* addend = epilogue.argument(side)->source;
            epilogue = Expr(epilogue.argument(1 - side));
            return addend;
        }
    }
    return nullptr;
}

}  // namespace

Value* residual_of(const Expr& epilogue, const Shape& shape) {
    Value* residual = nullptr;
    for (const Expr& element : loads_in(epilogue)) {
        residual = reads_at(element, linearize(indices_of(shape), shape)) ? element->source : residual;
    }
    return residual;
}

std::string plain_epilogue_text(KernelWriter& out, Expr epilogue, const Shape& shape, const Value* residual) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const Shape indices = indices_of(shape);
    const Expr high = peel_bound(epilogue, Function::kMinimum, kInfinity);
    const Expr low = peel_bound(epilogue, Function::kMaximum, -kInfinity);
    const bool adds_residual =
        peel_addend(epilogue, linearize(indices, shape), [&](const Value* one) { return one == residual; }) != nullptr;
    Value* bias = peel_addend(epilogue, indices.back(), [](const Value*) { return true; });
    if (epilogue.kind() != Expr::Kind::kAccumulator) {
        return "{}";
    }
    return fmt::format("{{true, {}, {}, {}, {}}}", bias != nullptr ? out.input(bias) : "nullptr", adds_residual,
                       out.expression(low), out.expression(high));
}

}  // namespace ingot
