#include "onnx/common/axes.h"

#include "ir/graph/limits.h"
#include "onnx/control/open_rank.h"

namespace ingot::onnx {

std::optional<Shape> attribute_or_input(NodeImport& node, const std::string& name, i64 position, i64 moved,
                                        std::optional<i64> usual_count) {
    if (node.opset() >= moved) {
        return node.has_input(position) ? std::optional(node.sizes(position, usual_count)) : std::nullopt;
    }
    if (node.has_input(position)) {
        fail("before opset {} it takes {} as an attribute, not as an input", moved, in_quotes(name));
    }
    if (!node.has_attribute(name)) {
        return std::nullopt;
    }
    const std::vector<i64> numbers = node.integers(name);
    return Shape(numbers.begin(), numbers.end());
}

Value* integer_input(const NodeImport& node, i64 position, i64 lowest_rank, i64 highest_rank) {
    Value* value = node.input(position, lowest_rank, highest_rank);
    if (!is_integer(value->dtype())) {
        fail("input {} must hold integers, not {}; cast it", position, node.input_type(position));
    }
    return value;
}

Value* real_input(const NodeImport& node, i64 position, i64 lowest_rank, i64 highest_rank) {
    Value* value = node.input(position, lowest_rank, highest_rank);
    if (!is_float(value->dtype())) {
        fail("input {} must hold real numbers, not {}; cast it", position, node.input_type(position));
    }
    return value;
}

void require_shape(Builder& builder, const Value* value, const Shape& shape, const std::string& what) {
    if (value->rank() != length(shape)) {
        fail("{} has {} axes, but needs {}", what, value->rank(), shape.size());
    }
    require_sizes(builder, value, shape, what + " is {}, but must be {}");
}

void require_sizes(Builder& builder, const Value* value, const Shape& shape, const std::string& complaint) {
    for (i64 axis = 0; axis < value->rank(); ++axis) {
        builder.require(equal(value->dim(axis), shape[axis]), fmt::format("axis {} of {}", axis, complaint),
                        {value->dim(axis), shape[axis]});
    }
}

Shape counting(i64 count, i64 first) {
    Shape numbers;
    for (i64 step = 0; step < count; ++step) {
        numbers.emplace_back(first + step);
    }
    return numbers;
}

Axes::Axes(Builder& builder, const Shape& given, i64 rank, Repeats repeats) : rank_(rank) {
    limits::check_rank(rank);
    if (length(given) > (repeats == Repeats::kAllowed ? limits::kMostAxes : rank)) {
        fail("it is given {} axes for a tensor with {}", given.size(), rank);
    }
    for (const Size& number : given) {
        builder.require(both(at_most(-rank, number), less(number, rank)),
                        fmt::format("axis {{}} is out of range for a tensor with {} axes", rank), {number});
        const Size axis = clamp(select(less(number, 0), number + rank, number), 0, rank - 1);
        for (const Size& earlier : axes_) {
            builder.require(repeats == Repeats::kAllowed ? 1 : negation(equal(axis, earlier)),
                            "axis {} is given twice; list it once", {axis});
        }
        axes_.push_back(axis);
    }
}

Shape Axes::marks() const { return spread(Shape(axes_.size(), 1), Shape(rank_, 0), "marks"); }

Shape Axes::spread(const Shape& values, Shape others, const std::string& what) const {
    if (values.size() != axes_.size()) {
        fail("it has {} {} for {} axes", values.size(), what, axes_.size());
    }
    for (i64 axis = 0; axis < rank_; ++axis) {
        for (i64 position = 0; position < count(); ++position) {
            others[axis] = select(equal(axes_[position], axis), values[position], others[axis]);
        }
    }
    return others;
}

Size Axes::count_before(i64 axis) const {
    Size total = 0;
    for (const Size& own : axes_) {
        total += less(own, axis);
    }
    return total;
}

Binding Axes::removed_from(Builder& builder, const Binding& tensor) const {
    const Binding rest = without_axes(builder, tensor, marks());
    return with_rank(builder, rest, clamp(rank_of(rest), rank_ - count(), rank_ - std::min<i64>(count(), 1)));
}

Shape Axes::inserted_into(const Shape& shape) const {
    Shape result = marks();
    for (i64 axis = 0; axis < rank_; ++axis) {
        result[axis] = shape.empty() ? 1 : select(result[axis], 1, entry_at(shape, axis - count_before(axis)));
    }
    return result;
}

Shape Axes::fold_around(const Shape& shape) const {
    INGOT_ASSERT(count() == 1);
    Shape folded{1, entry_at(shape, axes_.front()), 1};
    for (i64 axis = 0; axis < length(shape); ++axis) {
        folded.front() *= select(less(axis, axes_.front()), shape[axis], 1);
        folded.back() *= select(less(axes_.front(), axis), shape[axis], 1);
    }
    return folded;
}

Size entry_at(const Shape& list, const Size& position) {
    Size entry = list.front();
    for (i64 candidate = 1; candidate < length(list); ++candidate) {
        entry = select(equal(position, candidate), list[candidate], entry);
    }
    return entry;
}

}  // namespace ingot::onnx
