#pragma once

#include "cli/compile_flags.h"
#include "driver/tuning_record.h"

namespace ingot::cli {

struct TuneFlags {
    bool enabled = false;
    double seconds = 120;
    i64 threads = 0;
    std::vector<std::string> inputs;

    Options options();
};

struct Tuned {
    TuningRecord record;
    std::string machine;
};

/// Times the candidates for each layer on this machine, and returns the best.
///
/// A candidate is tried on all layers at once and timed inside whole runs, where caches are as they will be in use.
Tuned tune(const Path& model, CompileFlags flags, const TuneFlags& tuning);

}  // namespace ingot::cli
