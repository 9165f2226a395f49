// The way that a model takes, from the file to the library.
#pragma once

#include <functional>

#include "onnx/importer.h"
#include "support/files.h"

namespace ingot {

struct CompileOptions {
    Path model;
    Path output;
    std::string target;  // empty: what the output's extension implies
    std::string name;    // empty: the output's stem
    std::string cpu = "portable";
    onnx::ImportOptions import;
    bool exact = false;
    bool optimize = true;
    Path source_folder;  // keeps the generated C++, and the graph after each pass
    Path toolchain;
    std::function<void(const std::string& stage, i64 done, i64 total)> progress;
};

struct CompileResult {
    std::vector<Path> files;  // the library first
    std::string description;  // JSON
};

CompileResult compile_model(const CompileOptions& options);

}  // namespace ingot
