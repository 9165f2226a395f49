#include "onnx/control/sequence.h"

#include <algorithm>

#include "contract/sequence_table.h"
#include "onnx/common/axes.h"
#include "onnx/control/open_rank.h"

namespace ingot::onnx {
namespace {

using runtime::kFirstSizeColumn;
using runtime::kOffsetColumn;
using runtime::kRankColumn;
using runtime::kTableWidth;

Value* flat(Builder& builder, Value* item) { return builder.reshape(item, {item->count()}); }

Shape table_row(Builder& builder, const Size& offset, const Binding& item) {
    const Size rank = rank_of(item);
    builder.require(at_most(rank, kLargestOpenRank), "an item of a sequence has {} axes, but may have at most {}",
                    {rank, kLargestOpenRank});
    Shape row{offset, rank};
    for (i64 axis = 0; axis < item.value->rank(); ++axis) {
        row.push_back(select(less(axis, rank), entry_at(item.value->shape(), item.value->rank() - rank + axis), 0));
    }
    row.resize(kTableWidth);
    return row;
}

Value* table_of(Builder& builder, const Shape& cells) {
    return builder.sizes(cells, {.dtype = DType::kI64, .shape = {length(cells) / kTableWidth, kTableWidth}});
}

Expr cell(const Sequence& sequence, const Expr& row, i64 column) { return load(sequence.table, {row, Size(column)}); }

Size as_extent(Builder& builder, const Expr& number) { return clamp(builder.read_size(number), 0, kLargestExtent); }

/// The number of elements before an item, or in all of them if `position` is the end.
Size offset_at(Builder& builder, const Sequence& sequence, const Size& position) {
    if (position == 0 || position == sequence.count()) {
        return position == 0 ? 0 : sequence.data->dim(0);
    }
    return as_extent(builder, guard(holds(less(position, sequence.count())), cell(sequence, position, kOffsetColumn),
                                    sequence.data->dim(0)));
}

Size rank_at(Builder& builder, const Sequence& sequence, const Size& position) {
    const ShapePattern& shapes = sequence.packed_shapes;
    if (!shapes.fewest_axes) {
        fail("the sequence is always empty");
    }
    return shapes.has_one_rank() ? *shapes.fewest_axes
                                 : clamp(as_extent(builder, cell(sequence, position, kRankColumn)), *shapes.fewest_axes,
                                         length(shapes.sizes));
}

/// The shape of an item of that rank, with as many axes as any item may have.
Shape shape_at(Builder& builder, const Sequence& sequence, const Size& position, const Size& rank) {
    Shape shape;
    for (const std::optional<Size>& known : sequence.packed_shapes.sizes) {
        const Size axis = rank - length(sequence.packed_shapes.sizes) + length(shape);
        const Expr stored = load(sequence.table, Shape{position, max(axis, 0) + kFirstSizeColumn});
        shape.push_back(known ? *known : as_extent(builder, select(holds(less(axis, 0)), Expr(Size(1)), stored)));
    }
    return shape;
}

Value* tail_of(Builder& builder, Value* value, const Size& start) {
    return builder.slice(value, 0, start, max(value->dim(0) - start, 0));
}

/// Replaces `removed` items from `position`, which may be none, by `item`, which may be null.
Sequence spliced(Builder& builder, const Sequence& sequence, const Size& position, i64 removed, const Binding* item) {
    const Size start = offset_at(builder, sequence, position);
    const Size end = removed == 0 ? start : offset_at(builder, sequence, position + removed);
    Values data{builder.slice(sequence.data, 0, 0, start)};
    Values rows{builder.slice(sequence.table, 0, 0, position)};
    Sequence result{.dtype = sequence.dtype, .packed_shapes = sequence.packed_shapes};
    if (item != nullptr) {
        data.push_back(flat(builder, item->value));
        rows.push_back(table_of(builder, table_row(builder, start, *item)));
        result.packed_shapes = common_pattern(result.packed_shapes, ShapePattern::of(*item).last(kLargestOpenRank));
    }
    const Size shift = start - end + (item != nullptr ? item->value->count() : 0);
    Value* later = tail_of(builder, sequence.table, position + removed);
    data.push_back(tail_of(builder, sequence.data, end));
    rows.push_back(builder.map(
        later->shape(), [&](const Shape& at) { return load(later, at) + Expr(shift * equal(at[1], kOffsetColumn)); }));
    result.data = builder.concat(data, 0);
    result.table = builder.concat(rows, 0);
    return result;
}

Expr sum_over_items(Builder& builder, const Sequence& sequence, const std::function<Expr(const Size&)>& term) {
    const auto element = [&](const Shape& /*at*/, const Shape& item) { return cast(DType::kI64, term(item[0])); };
    return load(builder.reduce(Reduction::kSum, {}, {sequence.count()}, element), Shape());
}

void require_common(Builder& builder, const Sequence& sequence, i64 column, const Size& size, const std::string& what) {
    const Size agreeing = as_extent(builder, sum_over_items(builder, sequence, [&](const Size& item) {
                                        return equal(cell(sequence, item, column), Expr(size));
                                    }));
    builder.require(equal(agreeing, sequence.count()), "the items differ in " + what);
}

/// `shape` is that of the items, but for `axis`, on which each has its own size.
Value* join_ragged(Builder& builder, const Sequence& sequence, Shape shape, i64 axis) {
    const auto own_size = [&](const Expr& item) { return cell(sequence, item, kFirstSizeColumn + axis); };
    shape[axis] = as_extent(builder, sum_over_items(builder, sequence, own_size));
    const Size outer = product(std::span(shape).first(axis));
    const Size inner = product(std::span(shape).subspan(axis + 1));
    if (outer == 1) {
        return builder.reshape(sequence.data, shape);
    }
    const auto offset = [&](const Expr& item) { return cell(sequence, item, kOffsetColumn); };
    // For each position along the axis, how many items start there or before.
    Value* started =
        builder.reduce(Reduction::kSum, {shape[axis]}, {sequence.count()}, [&](const Shape& at, const Shape& item) {
            return cast(DType::kI64, at_most(offset(item[0]), Expr(at[0] * outer * inner)));
        });
    Value* joined = builder.map({outer, shape[axis], inner}, [&](const Shape& at) {
        const Expr item = load(started, Shape{at[1]}) - 1;
        const Expr along = Expr(at[1]) - (offset(item) / Expr(outer * inner));
        return load(sequence.data,
                    {offset(item) + (((Expr(at[0]) * own_size(item)) + along) * Expr(inner)) + Expr(at[2])});
    });
    return builder.reshape(joined, shape);
}

Sequence with_one_rank(const NodeImport& node, Sequence sequence) {
    if (!sequence.packed_shapes.has_one_rank()) {
        const i64 rank = node.choose("the rank of the items", rank_at(node.builder(), sequence, 0));
        require_common(node.builder(), sequence, kRankColumn, rank, "their number of axes");
        sequence.packed_shapes = sequence.packed_shapes.last(rank);
        sequence.packed_shapes.fewest_axes = rank;
    }
    return sequence;
}

Value* join_packed(Builder& builder, const Sequence& sequence, i64 axis, bool new_axis) {
    Shape shape = shape_at(builder, sequence, 0, length(sequence.packed_shapes.sizes));
    axis = normalized_axis(axis, length(shape) + (new_axis ? 1 : 0));
    for (i64 other = 0; other < length(shape); ++other) {
        if (!sequence.packed_shapes.sizes[other] && (new_axis || other != axis)) {
            require_common(builder, sequence, kFirstSizeColumn + other, shape[other],
                           fmt::format("the size of axis {}", other));
        }
    }
    if (!new_axis && !sequence.packed_shapes.sizes[axis]) {
        return join_ragged(builder, sequence, shape, axis);
    }
    const Shape stacked_shape = joined({{sequence.count()}, shape});
    Value* stacked = move_first_axis(builder, builder.reshape(sequence.data, stacked_shape), axis);
    if (new_axis) {
        return stacked;
    }
    shape[axis] *= sequence.count();
    return builder.reshape(stacked, shape);
}

}  // namespace

ShapePattern ShapePattern::of(const Binding& tensor) {
    const Shape& shape = tensor.value->shape();
    return {.fewest_axes = std::max<i64>(rank_of(tensor).range().low, 0), .sizes = {shape.begin(), shape.end()}};
}

ShapePattern ShapePattern::any() {
    return {.fewest_axes = 0, .sizes = std::vector<std::optional<Size>>(kLargestOpenRank)};
}

ShapePattern ShapePattern::last(i64 count) const {
    return {.fewest_axes = fewest_axes, .sizes = {sizes.end() - std::min(count, length(sizes)), sizes.end()}};
}

Shape ShapePattern::filled(const Size& otherwise) const {
    return mapped(sizes, [&](const std::optional<Size>& size) { return size.value_or(otherwise); });
}

ShapePattern common_pattern(const ShapePattern& a, const ShapePattern& b) {
    if (!a.fewest_axes || !b.fewest_axes) {
        return a.fewest_axes ? a : b;
    }
    ShapePattern common = a.sizes.size() >= b.sizes.size() ? a : b;
    common.fewest_axes = std::min(a.fewest_axes, b.fewest_axes);
    for (i64 back = 1; back <= length(common.sizes); ++back) {
        const auto size_in = [&](const ShapePattern& one) {
            return back <= length(one.sizes) ? one.sizes.end()[-back] : Size(1);
        };
        if (size_in(a) != size_in(b)) {
            common.sizes.end()[-back].reset();
        }
    }
    return common;
}

ShapePattern Sequence::item_shapes() const {
    ShapePattern common = packed_shapes;
    for (Value* item : items) {
        common = common_pattern(common, ShapePattern::of({.value = item}));
    }
    return common;
}

Binding sequence_binding(ElementType type, Sequence sequence) {
    return {.type = type, .sequence = std::make_shared<const Sequence>(std::move(sequence))};
}

Binding empty_sequence(ElementType type) { return sequence_binding(type, {.dtype = traits(type).carrier}); }

Sequence packed(Builder& builder, const Sequence& sequence) {
    if (sequence.is_packed() || sequence.pack_outside) {
        return sequence.is_packed() ? sequence : sequence.pack_outside();
    }
    Values parts{builder.map({0}, literal(sequence.dtype, 0))};
    Shape cells;
    Size offset = 0;
    for (Value* item : sequence.items) {
        std::ranges::copy(table_row(builder, offset, {.value = item}), std::back_inserter(cells));
        parts.push_back(flat(builder, item));
        offset += item->count();
    }
    return {.dtype = sequence.dtype,
            .data = builder.concat(parts, 0),
            .table = table_of(builder, cells),
            .packed_shapes = sequence.item_shapes()};
}

Binding item_at(Builder& builder, const Binding& list, const Size& position) {
    if (!list.sequence->is_packed() && position.is_constant()) {
        return {.value = list.sequence->items.at(position.value()), .type = list.type};
    }
    const Sequence whole = packed(builder, *list.sequence);
    const Size rank = rank_at(builder, whole, position);
    const Shape shape = shape_at(builder, whole, position, rank);
    const bool uniform = std::ranges::count(whole.packed_shapes.sizes, std::optional<Size>()) == 0;
    const Size offset = uniform ? position * product(shape) : offset_at(builder, whole, position);
    Value* item =
        builder.map(shape, [&](const Shape& at) { return load(whole.data, Shape{offset + linearize(at, shape)}); });
    return with_rank(builder, {.value = item, .type = list.type}, rank);
}

Sequence with_item(Builder& builder, Sequence sequence, const Size& position, const Binding& item) {
    if (sequence.is_packed() || !position.is_constant() || item.rank) {
        return spliced(builder, packed(builder, sequence), position, 0, &item);
    }
    Sequence result{.dtype = sequence.dtype, .items = std::move(sequence.items)};
    result.items.insert(result.items.begin() + position.value(), item.value);
    return result;
}

Sequence without_item(Builder& builder, const Sequence& sequence, const Size& position) {
    if (sequence.is_packed() || !position.is_constant()) {
        return spliced(builder, packed(builder, sequence), position, 1, nullptr);
    }
    Sequence result{.dtype = sequence.dtype, .items = sequence.items};
    result.items.erase(result.items.begin() + position.value());
    return result;
}

Value* join_items(const NodeImport& node, const Sequence& sequence, i64 axis, bool new_axis) {
    Builder& builder = node.builder();
    builder.require(less(0, sequence.count()), "the sequence is empty");
    if (sequence.is_packed()) {
        return join_packed(builder, with_one_rank(node, sequence), axis, new_axis);
    }
    const i64 rank = sequence.items[0]->rank() + (new_axis ? 1 : 0);
    axis = normalized_axis(axis, rank);
    Values parts = sequence.items;
    for (Value*& part : parts) {
        if (new_axis && part->rank() >= axis) {
            Shape shape = part->shape();
            shape.insert(shape.begin() + axis, 1);
            part = builder.reshape(part, shape);
        }
    }
    return builder.concat(parts, axis);
}

Value* move_first_axis(Builder& builder, Value* value, i64 axis) {
    std::vector<i64> order = axes_from(0, value->rank());
    std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
    return builder.transpose(value, order);
}

}  // namespace ingot::onnx
