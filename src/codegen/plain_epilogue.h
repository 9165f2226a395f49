#pragma once

#include "codegen/kernel_writer.h"

namespace ingot {

/// A float tensor of the result's shape that an epilogue reads in step with the result, or null.
Value* residual_of(const Expr& epilogue, const Shape& shape);

/// The `PlainEpilogue` of kernels/outlet.h that does what `epilogue` does, or "{}" if none does. It adds no residual
/// but `residual`.
std::string plain_epilogue_text(KernelWriter& out, Expr epilogue, const Shape& shape, const Value* residual);

}  // namespace ingot
