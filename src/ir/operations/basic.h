// The simplest operations. Everything else decomposes into these or has a kernel of its own.
#pragma once

#include "ir/graph/graph.h"

namespace ingot {

/// Whether `element` has the type of the node's result, and no index beyond its axes.
bool stores_result(const Expr& element, const Node& node);

struct Constant final : Operation {
    Tensor tensor;

    explicit Constant(Tensor data) : tensor(std::move(data)) {}
    INGOT_OPERATION("constant", tensor)
    bool fits(const Node& node) const override;
};

/// The data of `value` if it is a constant, else null.
inline const Tensor* constant_of(const Value* value) {
    const auto* constant = value->made_by<Constant>();
    return constant != nullptr ? &constant->tensor : nullptr;
}

/// A small integer or bool tensor whose elements are known as sizes. Shape arithmetic folds to these.
struct SizeTensor final : Operation {
    Shape elements;

    explicit SizeTensor(Shape sizes) : elements(std::move(sizes)) {}
    INGOT_OPERATION("sizes", elements)
    bool fits(const Node& node) const override;
};

/// Binds one symbol to each element of an i64 tensor, which is how data becomes a size.
struct Bind final : Operation {
    Value* source;

    explicit Bind(Value* elements) : source(elements) {}
    INGOT_OPERATION("bind", source)
    bool fits(const Node& node) const override;
};

/// Fails the run unless `condition` is 1. Each "{}" in the message stands for one of `shown`.
struct Check final : Operation {
    Size condition;
    std::string message;
    Shape shown;

    INGOT_OPERATION("check", condition, message, shown)
    bool has_effect() const override { return true; }
};

/// The same memory under another shape.
struct Reshape final : Operation {
    Value* source;

    explicit Reshape(Value* operand) : source(operand) {}
    INGOT_OPERATION("reshape", source)
    bool fits(const Node& node) const override;
};

/// The value whose memory `value` is.
inline Value* without_reshapes(Value* value) {
    while (const auto* reshape = value->made_by<Reshape>()) {
        value = reshape->source;
    }
    return value;
}

/// Each element of the result is `body`, in which index `k` is the position along axis `k`.
/// Element-wise work, transposes, slices, padding, gathers and resizing are all maps.
struct Map final : Operation {
    Expr body;

    explicit Map(Expr element) : body(std::move(element)) {}
    INGOT_OPERATION("map", body)
    bool fits(const Node& node) const override;
};

/// The positions count the elements of all reduced axes in order. NaN wins every comparison.
enum class Reduction : u8 { kSum, kProduct, kMin, kMax, kFirstMin, kLastMin, kFirstMax, kLastMax };

inline bool gives_position(Reduction reduction) { return reduction >= Reduction::kFirstMin; }

Function combiner_of(Reduction reduction);

/// The element that changes no reduction of this kind, and the result of an empty one.
Expr identity_of(Reduction reduction, DType dtype);

/// Each element of the result combines `body` over further indices, which follow the result's and run over `extents`.
/// Reductions and pooling are these, and so is the general form of a product or a convolution.
struct Reduce final : Operation {
    Reduction reduction = Reduction::kSum;
    Shape extents;
    Expr body;
    Expr finish;

    INGOT_OPERATION("reduce", reduction, extents, body)
    Expr* epilogue() override { return &finish; }
};

struct Concat final : Operation {
    Values parts;
    i64 axis = 0;

    INGOT_OPERATION("concat", parts, axis)
    bool fits(const Node& node) const override;
};

/// A copy of `base`, updated once for each point of `extents`, in order. The expressions range over those points.
/// `position` is a flat i64 offset into the result, or negative to skip the point; it must check indices from data.
/// In `update` the accumulator is the element that is there so far.
struct Scatter final : Operation {
    Value* base = nullptr;
    Shape extents;
    Expr position;
    Expr update;

    INGOT_OPERATION("scatter", base, extents, position, update)
    bool fits(const Node& node) const override;
};

}  // namespace ingot
