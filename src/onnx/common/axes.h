// Reading operands, above all lists of axes, which may be known only at run time. Each size of the result then becomes
// a choice between sizes. For constant axes the choices fold away.
#pragma once

#include "onnx/import/node_import.h"

namespace ingot::onnx {

/// Integers that were the attribute `name` before opset `moved`, and have been the input at `position` since.
std::optional<Shape> attribute_or_input(NodeImport& node, const std::string& name, i64 position, i64 moved,
                                        std::optional<i64> usual_count = std::nullopt);

/// `NodeImport::input` for an operand that must hold integers, or real numbers.
Value* integer_input(const NodeImport& node, i64 position, i64 lowest_rank = 0, i64 highest_rank = 64);
Value* real_input(const NodeImport& node, i64 position, i64 lowest_rank = 0, i64 highest_rank = 64);

/// Refuses an operand, called `what`, that has another shape.
void require_shape(Builder& builder, const Value* value, const Shape& shape, const std::string& what);
/// The same where the ranks agree. The message is "axis N of " and `complaint`, with its size and the right one.
void require_sizes(Builder& builder, const Value* value, const Shape& shape, const std::string& complaint);

/// `first`, `first + 1` and so on.
Shape counting(i64 count, i64 first = 0);

/// Axes of a tensor, in the order in which they were given.
class Axes {
public:
    enum class Repeats : u8 { kRefused, kAllowed };

    /// Counts negative axes from the end. Requires that all are in range.
    Axes(Builder& builder, const Shape& given, i64 rank, Repeats repeats = Repeats::kRefused);

    i64 count() const { return length(axes_); }

    /// For each axis of the tensor, 1 if it is among these and else 0.
    Shape marks() const;
    /// `others`, which has an entry for each axis of the tensor, with `values` at these axes. `what` names the values.
    Shape spread(const Shape& values, Shape others, const std::string& what) const;
    /// `tensor` without these axes, which have size 1.
    Binding removed_from(Builder& builder, const Binding& tensor) const;
    /// `shape` with a 1 at each of these axes.
    Shape inserted_into(const Shape& shape) const;
    /// For a single axis: the number of elements before it, its size, and the number after it.
    Shape fold_around(const Shape& shape) const;

private:
    /// How many of these come before `axis`.
    Size count_before(i64 axis) const;

    Shape axes_;
    i64 rank_;
};

/// The entry at `position`, which is in range.
Size entry_at(const Shape& list, const Size& position);

/// The entries from `first` up to `last`, or to the end.
inline Shape part_of(const Shape& list, i64 first, i64 last) { return {list.begin() + first, list.begin() + last}; }
inline Shape part_of(const Shape& list, i64 first) { return part_of(list, first, length(list)); }

}  // namespace ingot::onnx
