#pragma once

#include <map>

#include "ir/graph/model.h"
#include "machine/target.h"
#include "plan/weights.h"
#include "print/schedule.h"

namespace ingot {

struct NamedModel {
    std::string name;  // the prefix of its functions
    Model model;
    std::map<std::string, u64> data_hashes;  // of its external data files, by their location
    Plan plan;
    std::optional<Plan> gpu_plan;
    std::vector<std::string> labels;
    std::vector<std::pair<std::string, std::string>> steps;  // what was put around it, and how, for `inspect`
    bool embeds = false;  // its first output is a text's embedding, and so no scores of classes
};

/// The schedules of one model, and the CPU's kernels of both.
struct ModelCode {
    Schedule cpu;
    Schedule placed;
    KernelList kernels;
};

struct CodegenOptions {
    std::string name;  // of the library
    std::string file_name;
    Target target;
    std::vector<Variant> variants;  // for the tuned kernels
    i64 embed_limit = 0;            // weights of more bytes than this go to `weight_file`
    std::string weight_file;
    GpuOptions gpu;
    Precision precision = Precision::kFloat32;
};

/// Initialises the variants of a `runtime::Program`.
std::string variants_text(const std::vector<Variant>& variants);

/// Everything that goes into the library of models that have been planned.
LibrarySource generate_library(std::span<const NamedModel> models, WeightSection& weights,
                               const CodegenOptions& options);

/// The JSON that a library carries so that it can be inspected without being loaded.
std::string describe_library(std::span<const NamedModel> models, std::span<const ModelCode> codes,
                             const CodegenOptions& options, i64 weight_bytes, const std::string& weight_file);

}  // namespace ingot
