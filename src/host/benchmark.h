#pragma once

#include "include/ingot/ingot.hpp"
#include "support/basics.h"

namespace ingot {

struct BenchmarkOptions {
    double seconds = 1;
    i64 runs = 0;  // instead of `seconds`, unless 0
    bool profile = false;
};

/// What a layer costs in one run of the model. In a loop it is called several times.
struct LayerTime {
    i32 index = 0;
    std::string name;
    std::string kernel;
    i64 calls = 0;
    i64 operations = 0;
    double milliseconds = 0;  // the median
};

struct Benchmark {
    double first_milliseconds = 0;  // cold, and not among the others
    std::vector<double> milliseconds;
    std::vector<LayerTime> layers;  // those that ran
    std::vector<ingot_profile_event> last_run;
};

Benchmark run_benchmark(Instance& instance, const std::vector<ingot_value>& inputs, const BenchmarkOptions& options);

double quantile(std::vector<double> samples, double share);

/// Throws unless it is one that an instance takes.
i32 thread_count(i64 given, const char* flag);

}  // namespace ingot
