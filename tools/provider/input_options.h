// The options that change a graph's inputs before the compiler sees it.
#pragma once

#include "onnx/file/proto.h"
#include "tools/provider/options.h"

namespace ingot::provider {

/// Applies input_names and input_shapes. A size with a name is fixed in the other inputs too. `required` names the
/// inputs that have no default. Throws `Error` if the shapes do not fit the model.
void fix_input_shapes(onnx::GraphProto& graph, const Options& options, const std::vector<std::string>& required);

/// For freeze_weights=False: makes inputs of the larger floating-point weights. The others may be axes, scales or the
/// like, which have to be known.
void thaw_weights(onnx::GraphProto& graph);

}  // namespace ingot::provider
