// What ONNX's operators on boxes share with those of MMDeploy and TensorRT.
#pragma once

#include "ir/operations/detection.h"
#include "onnx/import/node_import.h"

namespace ingot::onnx {

/// `boxes [batch, count, 4]`, each a centre and two sides or any two opposite corners, with the lower corner first.
Value* ordered_corners(Builder& builder, Value* boxes, bool centred);

/// The same boxes, with the pixel of their upper corner inside them.
Value* with_last_pixel(Builder& builder, Value* boxes);

/// The result of `pool`, channels last. Its regions may have any real type.
Value* pool_regions(Builder& builder, PoolRegions pool, i64 rows, i64 columns);

}  // namespace ingot::onnx
