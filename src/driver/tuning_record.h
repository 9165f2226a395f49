// The file that `--tune` writes and `--tuning` reads. docs/performance.md has the format.
#pragma once

#include <map>

#include "passes/tuning.h"
#include "support/files.h"

namespace ingot {

/// By the shape of the layer.
using TuningRecord = std::map<std::string, LayerChoice>;

TuningRecord read_tuning_record(const Path& path);
void write_tuning_record(const Path& path, const TuningRecord& record, const std::string& measured_on);

}  // namespace ingot
