// The window attributes that convolutions and pools share.
#pragma once

#include "ir/operations/linear.h"
#include "onnx/import/node_import.h"

namespace ingot::onnx {

struct WindowGeometry {
    Window window;
    Shape end_pads;
    Shape output;  // the spatial sizes of the result
};

/// Which windows count at the end of an axis.
enum class Fit : u8 {
    kInside,
    kAtLeastOnce,  // also a first window that overhangs by less than its stride, as ONNX's shape inference has it
    kRoundedUp,
};

/// Reads strides, dilations, pads and auto_pad, for a window of `taps` over the spatial sizes `input`.
WindowGeometry read_window(NodeImport& node, const Shape& input, const Shape& taps, Fit fit = Fit::kInside);

/// The axes after the first two.
inline Shape spatial_axes(const Value* value) { return {value->shape().begin() + 2, value->shape().end()}; }

/// The convolution that the node's attributes describe, in any one type and without bias. All are channels first.
Value* convolve(NodeImport& node, Value* input, Value* weights);

/// Applies `function` to each element of a channels-first tensor and to what each of `vectors` has for its channel.
Value* map_by_channel(Builder& builder, Value* value, const Values& vectors,
                      const std::function<Expr(const Expr&, const Exprs&)>& function);

inline Value* with_bias(Builder& builder, Value* sums, Value* bias) {
    return map_by_channel(builder, sums, {bias}, [](const Expr& sum, const Exprs& own) { return sum + own[0]; });
}

}  // namespace ingot::onnx
