#pragma once

#include "onnx/import/scope.h"

namespace ingot::onnx {

/// What one iteration gives, or the whole loop.
struct LoopResults {
    Bindings carried;
    Bindings collected;  // tensors; the loop stacks them along a new first axis
    Size proceed = 1;
};

using LoopStep = std::function<LoopResults(Body& body, const Size& iteration, const Bindings& carried)>;

/// Adds a Loop of at most `limit` iterations. `step` builds the body. It is called again whenever a size turns out to
/// change between iterations, which then becomes a symbol, so it must have no other effect.
LoopResults add_loop(Builder& builder, const Size& limit, const Bindings& initial, const LoopStep& step);

/// Imports an ONNX subgraph into `body`, with `inputs` for its inputs.
Bindings import_body(Scope& outer, Body& body, const GraphProto& graph, const Bindings& inputs);

}  // namespace ingot::onnx
