#pragma once

#include "codegen/schedule.h"
#include "support/library_source.h"

namespace ingot {

struct CodegenOptions {
    std::string name;
    std::string target;
    Tuning tuning = Tuning::kTuned;
    InstructionSet baseline;                       // for the schedule and the general kernels
    std::vector<InstructionSet> instruction_sets;  // for the tuned kernels
};

/// Everything that goes into the library of a model that has been through the passes.
LibrarySource generate_library(const Model& model, const CodegenOptions& options);

}  // namespace ingot
