#include "ir/graph/views.h"

#include <algorithm>

namespace ingot {
namespace {

std::optional<View> strided(const Expr& element, const Shape& shape) {
    const Address address = address_of(element);
    View view{.base = element->source, .offset = substitute_indices(address.offset, Shape(shape.size(), 0))};
    for (i64 axis = 0; axis < length(shape); ++axis) {
        const std::optional<Size> stride = stride_along(address.offset, axis);
        if (!stride || stride->has_index()) {
            return std::nullopt;
        }
        view.strides.push_back(*stride);
    }
    return view;
}

bool is_tangled(const Size& size, int quotients_left) {
    constexpr i64 kLargestCoefficient = i64{1} << 30;
    return std::ranges::any_of(size.terms(), [&](const Term& term) {
        return std::ranges::any_of(term.factors, [&](const AtomPointer& atom) {
            if (atom->index_mask == 0) {
                return false;
            }
            const int left = quotients_left - static_cast<int>(atom->kind == Atom::Kind::kFloorDiv);
            return left < 0 || term.coefficient > kLargestCoefficient || term.coefficient < -kLargestCoefficient ||
                   std::ranges::any_of(atom->arguments, [&](const Size& inner) { return is_tangled(inner, left); });
        });
    });
}

}  // namespace

std::optional<Transposition> as_transposition(const Value* value) {
    const auto* map = value->made_by<Map>();
    if (map == nullptr || map->body.kind() != Expr::Kind::kLoad || map->body->source->rank() != value->rank()) {
        return std::nullopt;
    }
    const std::optional<Shape> read = static_indices(map->body);
    if (!read) {
        return std::nullopt;
    }
    // Axes of size 1 have no index to go by. They are matched last, in order.
    Transposition found{.source = map->body->source, .order = std::vector<i64>(value->rank(), -1)};
    const Shape own = indices_of(value->shape());
    std::vector<i64> unit_axes;
    for (i64 axis = 0; axis < value->rank(); ++axis) {
        const auto position = std::ranges::find(own, (*read)[axis]) - own.begin();
        if (found.source->dim(axis) == 1) {
            unit_axes.push_back(axis);
        } else if (position == value->rank() || found.order[position] >= 0 ||
                   value->dim(position) != found.source->dim(axis)) {
            return std::nullopt;
        } else {
            found.order[position] = axis;
        }
    }
    auto next = unit_axes.begin();
    for (i64 axis = 0; axis < value->rank(); ++axis) {
        if (found.order[axis] < 0 && value->dim(axis) != 1) {
            return std::nullopt;
        }
        found.order[axis] = found.order[axis] < 0 ? *next++ : found.order[axis];
    }
    return found;
}

View compact_view(Value* value) {
    View view{.base = value, .strides = compact_strides(value->shape())};
    for (i64 axis = 0; axis < value->rank(); ++axis) {
        view.strides[axis] = value->dim(axis) == 1 ? 0 : view.strides[axis];
    }
    return view;
}

View view_of(Value* value) {
    View best = compact_view(value);
    Expr element = load(value, indices_of(value->shape()));
    constexpr int kMostSteps = 16;  // or a long chain of views would take quadratic time
    for (int step = 0; step < kMostSteps && element.kind() == Expr::Kind::kLoad && !is_tangled(element); ++step) {
        element = through_reshapes(element);
        const auto* map = element.kind() == Expr::Kind::kLoad ? element->source->made_by<Map>() : nullptr;
        if (map == nullptr || map->body.kind() != Expr::Kind::kLoad || !static_indices(map->body)) {
            break;
        }
        element = substitute_indices(map->body, static_indices(element).value());
        best = element.kind() == Expr::Kind::kLoad ? strided(element, value->shape()).value_or(best) : best;
    }
    return best;
}

std::vector<Band> bands_of(const Node& concatenation) {
    const Concat& concat = *concatenation.as<Concat>();
    const std::span<const Size> shape = concatenation.result()->shape();
    const Size inner = product(shape.subspan(concat.axis + 1));
    Size end = 0;
    return mapped(concat.parts, [&](Value* part) {
        const Size columns = part->dim(concat.axis) * inner;
        return Band{part, product(shape.first(concat.axis)), columns, std::exchange(end, end + columns),
                    shape[concat.axis] * inner};
    });
}

Expr through_reshapes(const Expr& load) {
    Value* root = without_reshapes(load->source);
    return root == load->source ? load : ingot::load(root, delinearize(address_of(load).offset, root->shape()));
}

bool is_tangled(const Expr& expr) {
    constexpr int kDeepestQuotient = 3;
    return std::ranges::any_of(
        loads_in(expr), [](const Expr& element) { return is_tangled(address_of(element).offset, kDeepestQuotient); });
}

i64 innermost_axis(const Shape& shape) {
    i64 axis = length(shape) - 1;
    while (axis > 0 && shape[axis] == 1) {
        --axis;
    }
    return std::max<i64>(axis, 0);
}

}  // namespace ingot
