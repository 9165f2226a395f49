#pragma once

#include "codegen/kernel_writer.h"
#include "codegen/weights.h"
#include "ir/model.h"

namespace ingot {

class DeviceSchedule;

struct Layer {
    std::string name;  // of the ONNX node
    std::string operation;
    std::string result;  // its type, as text
    i64 kernel = 0;      // a position in `Schedule::kernels`
    Size operations;
    std::string device_kernel;  // in place of `kernel`, for a launch on a device or a transfer
};

/// The code that runs a model: it binds sizes, places memory, and launches the kernels in order.
struct Schedule {
    std::string code;  // defines `bool schedule(Run& run)`
    Launches kernels;  // the first launch of each distinct kernel
    std::vector<Layer> layers;
    i64 size_count = 0;
    i64 value_count = 0;
    i64 arena_bytes = 0;
    i64 state_bytes = 0;
};

/// `fenced` leaves margins around the values in the arena, and shows them to AddressSanitizer.
Schedule make_schedule(const Model& model, Tuning tuning, bool fenced, WeightSection& weights);

/// The schedule of a model that has been placed. Its kernels on the host start with `known`, and may use those again.
Schedule make_schedule(const Model& model, Tuning tuning, WeightSection& weights, const Launches& known,
                       DeviceSchedule& device);

}  // namespace ingot
