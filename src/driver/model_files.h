// Which name and which of the options each model of a library gets.
#pragma once

#include "driver/compile.h"

namespace ingot {

struct ModelFile {
    Path path;
    std::string name;  // the library's if it has one model, else the file's stem
    onnx::ModelProto proto;
    onnx::ImportOptions import;
};

std::string library_name(const CompileOptions& options);

/// Among several models, a fixed shape or size goes to the one that MODEL: names, or else to all that have it.
std::vector<ModelFile> read_models(const CompileOptions& options);

}  // namespace ingot
