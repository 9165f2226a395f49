// What the compiler knows of the processor that a model will run on.
#pragma once

#include <string>
#include <vector>

#include "support/basics.h"

namespace ingot {

enum class Device : u8 { kCpu, kGpu };

/// A vector width, for which the tuned kernels are compiled again.
struct Variant {
    std::string name;  // the namespace of its kernels
    u32 needs = 0;     // the `Features` of contract/task.h
    int lanes = 4;
    std::vector<std::string> flags;
    bool is_for_tests = false;
};

/// What one core does in a cycle. Methods are chosen by these, once for all variants.
struct Rates {
    double multiply_adds = 32;
    bool multiplies_bytes = true;  // faster than floats, so that quantized layers should stay in integers
    double vector_operations = 4;  // on one element each, with its load and store
    double floats_from_cache = 4;  // the last one
    double floats_from_memory = 1.6;
};

struct Machine {
    Rates rates;
};

constexpr Machine kGpuMachine{.rates = {.multiplies_bytes = false}};

}  // namespace ingot
