// Weights as the register tiles of CPUs and GPUs read them: see contract/panels.h.
#pragma once

#include "contract/panels.h"
#include "ir/graph/builder.h"

namespace ingot {

struct Panels {
    Value* data = nullptr;
    Value* scales = nullptr;
    std::string format = "f32";

    void visit(FieldVisitor& visit) {
        visit("weights", data);
        visit("scales", scales);
        visit("format", format);
    }
};

/// How panels are stored, and which engine multiplies by them on a CPU.
struct WeightFormat {
    const char* name;    // as `--weights` has it. The engine is `multiply_NAME`.
    const char* source;  // of the engine, under kernels/
    float largest;       // a layer with a larger weight stays in float32
    /// Converts panels of float32 that have that depth.
    void (*store)(Builder& builder, const Tensor& floats, i64 depth, Panels& panels);
};

/// Throws `UsageError` for an unknown name.
const WeightFormat& weight_format(const std::string& name);

/// `matrices` is `[batch..., depth..., columns]` with `batch_rank` leading axes; the result is
/// `[batch..., panels, depth..., 16]`, with zeros after the last column. Views of constants are packed now, in `format`
/// if that can hold them. Anything else is packed at run time.
Panels pack_panels(Builder& builder, Value* matrices, i64 batch_rank, const std::string& format = "f32");

}  // namespace ingot
