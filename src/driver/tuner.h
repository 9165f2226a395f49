#pragma once

#include "driver/compile.h"

namespace ingot {

struct TuneOptions {
    double seconds = 120;
    i64 threads = 0;
    std::vector<std::string> inputs;  // each is [NAME=]FILE
};

/// Times the candidates for each layer on this machine. Returns options that replay the best, and put their record
/// beside the library.
///
/// A candidate is tried on all layers at once and timed inside whole runs, where caches are as they will be in use.
CompileOptions tuned(CompileOptions options, const TuneOptions& tuning);

}  // namespace ingot
