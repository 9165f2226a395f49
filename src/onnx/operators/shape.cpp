// Operators that read a shape, or give the same elements another one.
#include <algorithm>

#include "onnx/axes.h"
#include "onnx/operator_table.h"

namespace ingot::onnx {
namespace {

void import_shape(NodeImport& node) {
    const Value* data = node.input(0);
    const i64 rank = data->rank();
    const auto bound = [&](const char* name, i64 otherwise) {
        const i64 given = node.integer(name, otherwise);
        return std::clamp<i64>(given < 0 ? given + rank : given, 0, rank);
    };
    const i64 start = bound("start", 0);
    node.set_output(node.builder().sizes(part_of(data->shape(), start, std::max(start, bound("end", rank)))));
}

void import_size(NodeImport& node) { node.set_output(node.builder().scalar(node.input(0)->count())); }

/// Whether an entry of a new shape stands for the input's size on that axis, which a zero does. An exporter that
/// computes an entry from the sizes of the input means it literally, also when the input is empty.
Size means_copy(const Size& entry, const Size& count) {
    const bool is_factor = !entry.is_constant() && floor_div(count, entry) * entry == count;
    return is_factor ? 0 : equal(entry, 0);
}

/// Whether the product of `shape` is at most `count`. It divides, because sizes from data could make a product wrap.
Size fits_within(const Shape& shape, Size count) {
    Size empty = 0;
    for (const Size& size : shape) {
        empty = either(empty, equal(size, 0));
        count = floor_div(count, size);
    }
    return either(empty, less(0, count));
}

void import_reshape(NodeImport& node) {
    Builder& builder = node.builder();
    Value* data = node.input(0);
    const Size count = data->count();
    const Shape entries = node.sizes(1);
    const bool allow_zero = node.flag("allowzero");

    // Copied axes take no part in the division, so that -1 has a value even where one of them is empty.
    Shape shape;
    Shape dividend = data->shape();
    Size divisor = 1;
    Size unknowns = 0;
    for (const Size& entry : entries) {
        const i64 axis = length(shape);
        const Size copied = allow_zero || axis >= data->rank() ? 0 : means_copy(entry, count);
        shape.push_back(copied == 0 ? entry : select(copied, data->dim(axis), entry));
        if (copied != 0) {
            dividend[axis] = select(copied, 1, dividend[axis]);
        }
        divisor *= select(either(copied, equal(entry, -1)), 1, entry);
        unknowns += equal(entry, -1);
    }
    builder.require(at_most(unknowns, 1), "the new shape has -1 on {} axes, but only one size can be inferred",
                    {unknowns});
    const Size inferred = unknowns == 0 ? 0 : floor_div(product(dividend), divisor);
    for (i64 axis = 0; axis < length(shape); ++axis) {
        shape[axis] =
            builder.require_extent(select(equal(entries[axis], -1), inferred, shape[axis]), "a size of the new shape");
    }
    builder.require_equal(count, product(shape), "the element counts of the old and the new shape");
    if (count != product(shape)) {
        builder.require(fits_within(shape, count), "the new shape has more than the {} elements of the old one",
                        {count});
    }
    node.set_output(builder.reshape(data, shape));
}

void import_flatten(NodeImport& node) {
    Value* data = node.input(0);
    const i64 given = node.integer("axis", 1);
    const i64 axis = given == data->rank() ? given : normalized_axis(given, data->rank());
    node.set_output(node.builder().reshape(
        data, {product(part_of(data->shape(), 0, axis)), product(part_of(data->shape(), axis))}));
}

/// The axes of size 1. The rank of a tensor is fixed, so a size that is bound at run time must not be one of them.
Shape unit_axes(Builder& builder, const Shape& shape) {
    Shape axes;
    for (i64 axis = 0; axis < length(shape); ++axis) {
        if (shape[axis] == 1) {
            axes.emplace_back(axis);
        } else {
            builder.require(negation(equal(shape[axis], 1)),
                            fmt::format("axis {} has size 1, so a Squeeze without axes would change the compiled rank; "
                                        "name its axes, or fix that size with --shape",
                                        axis));
        }
    }
    return axes;
}

void import_squeeze(NodeImport& node) {
    Builder& builder = node.builder();
    Value* data = node.input(0);
    const Shape given = attribute_or_input(node, "axes", 1, 13).value_or(Shape());
    const Axes axes(builder, given.empty() ? unit_axes(builder, data->shape()) : given, data->rank());
    const Shape removed = axes.marks();
    for (i64 axis = 0; axis < data->rank(); ++axis) {
        builder.require(either(negation(removed[axis]), equal(data->dim(axis), 1)),
                        fmt::format("axis {} has size {{}}, and only size 1 can be squeezed", axis), {data->dim(axis)});
    }
    node.set_output(builder.reshape(data, axes.removed_from(data->shape())));
}

void import_unsqueeze(NodeImport& node) {
    Value* data = node.input(0);
    const std::optional<Shape> given = attribute_or_input(node, "axes", 1, 13);
    if (!given) {
        fail("its axes are missing");
    }
    const Axes axes(node.builder(), *given, data->rank() + length(*given));
    node.set_output(node.builder().reshape(data, axes.inserted_into(data->shape())));
}

}  // namespace

Operators shape_operators() {
    return {
        {"Flatten", 1, import_flatten},
        {"Reshape", 5, import_reshape},
        {"Shape", 1, import_shape},
        {"Size", 1, import_size},
        {"Squeeze", 1, import_squeeze, "without axes, a dynamic size must not be 1"},
        {"Unsqueeze", 1, import_unsqueeze},
    };
}

}  // namespace ingot::onnx
