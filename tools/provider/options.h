// The provider's options. docs/tools/provider.md has the table. Nothing here knows ONNX Runtime, or reads a file.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "machine/target.h"

namespace ingot::provider {

constexpr i64 kFullOptimization = 3;

struct Options {
    std::string device = "cpu";  // as `ingot_options` has it: "cuda:1"
    i64 threads = 0;
    bool zeroes_denormals = false;
    Path cache_dir;
    i64 cache_limit = i64{4} << 30;

    std::vector<std::string> input_names;  // if empty, `input_shapes` has one for each of the model's inputs
    std::vector<std::vector<i64>> input_shapes;
    Target target = host_target();
    std::string cpu;  // as `--cpu` has it; empty if none was asked for
    i64 opt_level = kFullOptimization;
    bool freeze_weights = true;
    Path tuning_file_path;

    Path so_folder;
    std::optional<bool> check_hash;  // if not given, only the hashes in the library itself are checked
    Path hash_file_path;

    std::vector<std::string> notes;  // for the log: what was accepted but has no effect
};

/// Throws `Error` for an unknown key, a malformed value, or options that contradict each other.
Options parse_options(const std::map<std::string, std::string>& given);

}  // namespace ingot::provider
