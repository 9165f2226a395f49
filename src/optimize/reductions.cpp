// A reduction is shared out by its results, so one with few of them would run on one thread.
#include <algorithm>

#include "ir/graph/builder.h"
#include "optimize/passes.h"

namespace ingot {
namespace {

constexpr double kManyResults = 512;
constexpr double kManyTerms = 65'536;
constexpr i64 kMostParts = 64;

/// How many partial results the terms along an axis give.
Size parts_along(const Shape& extents, i64 axis) {
    if (estimate(product(std::span(extents).subspan(axis + 1))) >= 16) {
        return extents[axis];
    }
    i64 parts = kMostParts;
    while (floor_mod(extents[axis], parts) != 0) {
        --parts;
    }
    return parts;
}

}  // namespace

void stage_reductions(Graph& graph) {
    rewrite_each<Reduce>(graph, [](Builder& builder, const Reduce& reduce, const Node& node) -> Value* {
        const Shape& shape = node.result()->shape();
        const double results = estimate(product(shape));
        const double depth = estimate(product(reduce.extents));
        if (gives_position(reduce.reduction) || results >= kManyResults || results * depth < kManyTerms ||
            depth < results) {
            return nullptr;
        }
        const i64 axis = std::ranges::find_if(reduce.extents, [](const Size& extent) { return extent != 1; }) -
                         reduce.extents.begin();
        const Size parts = parts_along(reduce.extents, axis);
        if (parts == 1 || estimate(parts) * 16 > depth) {
            return nullptr;
        }
        const Size each = parts == reduce.extents[axis] ? 1 : floor_div(reduce.extents[axis], parts);
        Value* partial =
            builder.reduce(reduce.reduction, joined({{parts}, shape}), with_entry(reduce.extents, axis, each),
                           [&](const Shape& at, const Shape& term) {
                               const Shape own = with_entry(term, axis, at[0] * each + term[axis]);
                               return substitute_indices(reduce.body, joined({Shape(at.begin() + 1, at.end()), own}));
                           });
        Reduce rest = reduce;
        rest.extents = {parts};
        rest.body = load(partial, joined({{Size::index(length(shape), parts)}, indices_of(shape)}));
        return builder.add(rest, node.result()->type());
    });
}

}  // namespace ingot
