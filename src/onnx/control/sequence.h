// Sequences, which exist only in the importer: the graph has nothing but tensors.
#pragma once

#include "onnx/import/node_import.h"

namespace ingot::onnx {

/// What some shapes have in common. Those with fewer axes than others count as having 1s in front.
struct ShapePattern {
    std::optional<i64> fewest_axes;          // nothing if there is no shape
    std::vector<std::optional<Size>> sizes;  // nothing where they differ

    static ShapePattern of(const Binding& tensor);
    static ShapePattern any();

    bool has_one_rank() const { return fewest_axes == length(sizes); }
    /// The sizes, with `otherwise` where they differ.
    Shape filled(const Size& otherwise) const;
    /// The pattern of those shapes that have at most `count` axes.
    ShapePattern last(i64 count) const;
    bool operator==(const ShapePattern&) const = default;
};

ShapePattern common_pattern(const ShapePattern& a, const ShapePattern& b);

/// Either a list of values, or packed into the two tensors that contract/sequence_table.h describes.
struct Sequence {
    DType dtype = DType::kF32;
    Values items;

    Value* data = nullptr;
    Value* table = nullptr;
    ShapePattern packed_shapes;

    /// For a list that a body has captured: packs it outside, and so only once for all iterations.
    std::function<Sequence()> pack_outside;

    bool is_packed() const { return data != nullptr; }
    Size count() const { return is_packed() ? table->dim(0) : Size(length(items)); }
    ShapePattern item_shapes() const;
};

Binding sequence_binding(ElementType type, Sequence sequence);
Binding empty_sequence(ElementType type);

Sequence packed(Builder& builder, const Sequence& sequence);

// The caller knows each position to be in range.
Binding item_at(Builder& builder, const Binding& list, const Size& position);
Sequence with_item(Builder& builder, Sequence sequence, const Size& position, const Binding& item);
Sequence without_item(Builder& builder, const Sequence& sequence, const Size& position);

/// Joins the items along `axis`, which may count from the end, or stacks them along a new one.
Value* join_items(const NodeImport& node, const Sequence& sequence, i64 axis, bool new_axis);

/// `value` with its first axis moved to `axis`.
Value* move_first_axis(Builder& builder, Value* value, i64 axis);

}  // namespace ingot::onnx
