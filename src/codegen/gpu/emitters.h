// An emitter turns one node into launches on the device. emitters.cpp has the table.
#pragma once

#include "codegen/gpu/gpu_writer.h"

namespace ingot::gpu {

/// Of a block in which each thread has an element.
constexpr i64 kThreads = 256;
/// As many must fit a multiprocessor at once, which leaves each 128 registers.
constexpr i64 kResidentThreads = 512;
/// Those of an H100 or H200.
constexpr i64 kMultiprocessors = 132;
constexpr i64 kThreadsToFill = kMultiprocessors * kResidentThreads;

/// Whether `emit_node` can do the node, with kernels that every device accepts.
bool has_kernel(const Node& node);
GpuWork emit_node(const Node& node);

GpuWork emit_map(const Node& node);
GpuWork emit_reduce(const Node& node);
GpuWork emit_value_range(const Node& node);
GpuWork emit_normalize_rows(const Node& node);
GpuWork emit_attention(const Node& node);
/// One launch for each part, in order.
GpuWork emit_concat(const Node& node);
GpuWork emit_scatter(const Node& node);
GpuWork emit_pool_regions(const Node& node);
GpuWork emit_tiled_conv(const Node& node);
GpuWork emit_tiled_product(const Node& node);

/// Writes the statements that store one element of the node's result: `epilogue`, with `value` as its accumulator.
void write_result(GpuWriter& out, const Node& node, const Expr& epilogue, const Shape& indices, DType value_type,
                  const std::string& value);

}  // namespace ingot::gpu
