// Operations whose elements depend on each other, so that no map or reduction computes them in the time that they need.
#pragma once

#include "ir/graph/graph.h"

namespace ingot {

/// Running totals along the middle axis of `source`, which has three.
struct Cumulative final : Operation {
    enum class Total : u8 { kSum, kProduct, kLogSumExp };

    Value* source = nullptr;
    Total total = Total::kSum;
    bool reverse = false;
    bool exclusive = false;  // each total leaves out its own element

    INGOT_OPERATION("cumulative", source, total, reverse, exclusive)
    bool fits(const Node& node) const override;
};

/// Of the square matrices in the last two axes.
struct Determinant final : Operation {
    Value* matrices;

    explicit Determinant(Value* operand) : matrices(operand) {}
    INGOT_OPERATION("determinant", matrices)
    bool fits(const Node& node) const override;
};

/// The discrete Fourier transform of `signals [..., length, parts]`, without scaling. One part is a real number and two
/// a complex one. The result `[..., bins, 2]` has the first bins.
struct Fourier final : Operation {
    Value* signals = nullptr;
    bool inverse = false;

    INGOT_OPERATION("fourier", signals, inverse)
    bool fits(const Node& node) const override;
};

/// Random f64 numbers from 0 up to 1. Each execution draws new ones, so no pass may merge, repeat or hoist it.
struct Uniform final : Operation {
    i64 id = 0;               // tells it from every other
    std::optional<u32> seed;  // of the instance's stream for this node

    const char* name() const override { return "uniform"; }
    void visit(FieldVisitor& visit) override {
        visit("id", id);
        visit.attribute("seed", seed ? std::to_string(*seed) : "none");
    }
};

}  // namespace ingot
