#pragma once

#include <map>

#include "codegen/gpu/device_schedule.h"
#include "codegen/schedule.h"
#include "support/library_source.h"

namespace ingot {

struct NamedModel {
    std::string name;  // the prefix of its functions
    Model model;
    std::map<std::string, u64> data_hashes;  // of its external data files, by their location
    // With GPU code: the same model, optimized for a device and divided between that and the host.
    Model placed_model;
    Placement placement;
};

/// The schedules of one model.
struct ModelCode {
    Schedule cpu;
    Schedule placed;  // these two only with GPU code; the kernels of `cpu` are then those of both
    std::unique_ptr<DeviceSchedule> device;
};

struct CodegenOptions {
    std::string name;  // of the library
    std::string target;
    Tuning tuning = Tuning::kTuned;
    InstructionSet baseline;                       // for the schedule and the general kernels
    std::vector<InstructionSet> instruction_sets;  // for the tuned kernels
    i64 embed_limit = 0;                           // weights of more bytes than this go to `weight_file`
    std::string weight_file;
    bool fenced = false;  // for AddressSanitizer
    GpuOptions gpu;
};

/// Everything that goes into the library of models that have been through the passes. They share equal weights.
LibrarySource generate_library(std::span<const NamedModel> models, const CodegenOptions& options);

}  // namespace ingot
