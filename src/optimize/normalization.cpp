// Finds layer and RMS normalization where an exporter has spelled them out in reductions.
#include "ir/operations/normalization.h"

#include "ir/graph/builder.h"
#include "optimize/passes.h"
#include "optimize/tracing.h"

namespace ingot {
namespace {

struct Mean {
    Value* terms = nullptr;
    std::vector<i64> axes;
};

Expr own_element(Value* value) { return load(value, indices_of(value->shape())); }

bool is_plain_sum(const Value* value) {
    const auto* reduce = value->made_by<Reduce>();
    return reduce != nullptr && reduce->reduction == Reduction::kSum && reduce->finish == accumulator(value->dtype());
}

/// `element` in terms of the nearest sum that it is computed from. Empty if there is none.
Expr traced_to_sum(const Expr& element) {
    const std::vector<Route> routes =
        element.kind() == Expr::Kind::kLoad ? routes_to(element->source, is_plain_sum) : std::vector<Route>();
    return routes.empty() ? Expr() : routes.front().trace(element);
}

/// The axes along which `sums` adds up a tensor of the given shape, keeping them with size 1.
std::optional<Mean> summed_axes(const Value* sums, const Shape& shape) {
    const Reduce& reduce = *sums->made_by<Reduce>();
    if (reduce.body.kind() != Expr::Kind::kLoad || reduce.body->source->shape() != shape ||
        sums->rank() != length(shape)) {
        return std::nullopt;
    }
    Shape inner = indices_of(reduce.extents, sums->rank());
    std::erase(inner, 0);
    Mean mean{.terms = reduce.body->source};
    Shape at = indices_of(sums->shape());
    for (i64 axis = 0; axis < length(shape); ++axis) {
        if (sums->dim(axis) == shape[axis]) {
            continue;
        }
        if (sums->dim(axis) != 1 || mean.axes.size() == inner.size()) {
            return std::nullopt;
        }
        at[axis] = inner[mean.axes.size()];
        mean.axes.push_back(axis);
    }
    const bool whole = !mean.axes.empty() && product(reduce.extents) == product(permuted(shape, mean.axes));
    return whole && reduce.body == load(mean.terms, at) ? std::optional(mean) : std::nullopt;
}

/// Matches the mean of the group that an element of a tensor of the given shape belongs to.
std::optional<Mean> as_mean(const Expr& expr, const Shape& shape) {
    if (!expr || !expr.is(Function::kDivide) || expr.argument(0).kind() != Expr::Kind::kLoad) {
        return std::nullopt;
    }
    Value* sums = expr.argument(0)->source;
    std::optional<Mean> mean = is_plain_sum(sums) ? summed_axes(sums, shape) : std::nullopt;
    const auto divides_by = [&](const Size& count) {
        return expr == load(sums, indices_of(shape)) / size_as(expr.dtype(), count);
    };
    const Size count = mean ? product(permuted(shape, mean->axes)) : 0;
    return mean && (divides_by(count) || divides_by(max(count, 1))) ? mean : std::nullopt;
}

/// What `root` is the square root of, or nothing. A power of one half is a root with two special cases around it.
Expr radicand_of(const Expr& root) {
    if (root && root.kind() == Expr::Kind::kSelect && root.argument(0).is(Function::kEqual)) {
        const Expr& base = root.argument(0).argument(0);
        const bool is_power = is_float(base.dtype()) && root.argument(2) == sqrt(base) + 0 &&
                              root.argument(0) == equal(base, -std::numeric_limits<double>::infinity());
        return is_power ? base : Expr();
    }
    return root && root.is(Function::kSqrt) ? root.argument(0) : Expr();
}

/// Matches `sqrt(mean(value * value) + epsilon)`.
std::optional<Normalize> as_root_mean_square(const Expr& root, Value* value) {
    const Expr sum = radicand_of(root);
    if (!sum || !sum.is(Function::kAdd)) {
        return std::nullopt;
    }
    const i64 position = sum.argument(0).as_number() ? 0 : 1;
    const std::optional<double> epsilon = sum.argument(position).as_number();
    const std::optional<Mean> mean = as_mean(sum.argument(1 - position), value->shape());
    const Map* squares = mean ? mean->terms->made_by<Map>() : nullptr;
    if (!epsilon || squares == nullptr || squares->body != own_element(value) * own_element(value)) {
        return std::nullopt;
    }
    Normalize found;
    found.kind = Normalization::kRootMeanSquare;
    found.input = value;
    found.axes = mean->axes;
    found.epsilon = *epsilon;
    return found;
}

bool is_own_element(const Expr& expr, const Shape& shape) {
    return expr.kind() == Expr::Kind::kLoad && expr->source->shape() == shape && expr == own_element(expr->source);
}

/// Matches a value divided by its root mean square, or multiplied by the reciprocal of that.
std::optional<Normalize> as_rescaling(const Expr& body, const Shape& shape) {
    if (body.is(Function::kDivide) && is_own_element(body.argument(0), shape)) {
        return as_root_mean_square(traced_to_sum(body.argument(1)), body.argument(0)->source);
    }
    if (!body.is(Function::kMultiply)) {
        return std::nullopt;
    }
    const i64 position = is_own_element(body.argument(0), shape) ? 0 : 1;
    const Expr factor =
        is_own_element(body.argument(position), shape) ? traced_to_sum(body.argument(1 - position)) : Expr();
    const bool is_reciprocal = factor && factor.is(Function::kDivide) && factor.argument(0).as_number() == 1;
    return is_reciprocal ? as_root_mean_square(factor.argument(1), body.argument(position)->source) : std::nullopt;
}

/// Matches a value less its own mean.
std::optional<Mean> as_centring(const Value* deviations) {
    const Map* map = deviations->made_by<Map>();
    if (map == nullptr || !is_float(deviations->dtype()) || !map->body.is(Function::kSubtract) ||
        !is_own_element(map->body.argument(0), deviations->shape())) {
        return std::nullopt;
    }
    const std::optional<Mean> mean = as_mean(traced_to_sum(map->body.argument(1)), deviations->shape());
    return mean && mean->terms == map->body.argument(0)->source ? mean : std::nullopt;
}

}  // namespace

void recognize_normalization(Graph& graph) {
    rewrite_each<Map>(graph, [](Builder& builder, const Map& map, const Node& node) {
        std::optional<Normalize> found = as_rescaling(map.body, node.result()->shape());
        if (const auto mean = found ? as_centring(found->input) : std::nullopt; mean && mean->axes == found->axes) {
            found->kind = Normalization::kStandardScore;
            found->input = mean->terms;
        }
        return found ? builder.add(*found, node.result()->type()) : nullptr;
    });
    // Norms of other spellings divide by a small number too.
    rewrite_each<Map>(graph, [](Builder& builder, const Map& /*map*/, const Node& node) {
        const std::optional<Mean> mean = as_centring(node.result());
        return mean ? deviations_from(builder, mean->terms, centre_of(builder, mean->terms, mean->axes)) : nullptr;
    });
}

}  // namespace ingot
