// Weights in fewer bits: f16, bf16, and codes with their scales: int16, int8, int4, int2 and book4.
//
// The passes see every weight as float32, whatever the file has, so none of them knows of formats. The format is found
// again from the numbers when a weight is stored, however it has been transposed, sliced or joined in between.
#pragma once

#include "backends/common/panels.h"

namespace ingot {

/// Sees a tensor as `[any, depth, width]`. The width divides 16. Neighbours along the depth share a word, as
/// contract/panels.h says.
struct Lines {
    i64 depth;
    i64 width;
};

/// The bits of the nearest float16, for a number in its range.
u16 to_half(float value);

/// Of each weight in that format.
int bits_in(const std::string& format);

/// Throws `UsageError` unless `--weights` takes the name.
void check_weight_format(const std::string& name);

/// The format to ask for: `given`, or `kLossless` in the place of "f32" if the imported graph has narrow constants.
std::string format_for(const Graph& graph, const std::string& given);

/// Stores `floats` in the format asked for, or in a smaller one that changes no weight. They stay as they are if the
/// format is "f32" or cannot hold one of them.
Panels store_weights(Builder& builder, const Tensor& floats, Lines lines, const Storage& storage);

/// In 16-bit integers, with a unit for each `block` steps of a column: the one that `least_unit` gives for those
/// weights.
Panels store_int16(Builder& builder, const Tensor& floats, Lines lines, i64 block,
                   const std::function<double(std::span<const float>)>& least_unit);

/// The float that `store_weights` keeps at these three indices.
Expr stored_weight(Builder& builder, const Panels& stored, Lines lines, const Exprs& at);

/// Panels of bf16 with an even depth, whose each step is multiplied by its `factor` and rounded again in every run.
Panels scaled_bfloats(Builder& builder, Panels stored, const std::function<Expr(const Size& step)>& factor);

}  // namespace ingot
