#pragma once

#include "ir/graph/model.h"
#include "onnx/file/proto.h"

namespace ingot::onnx {

struct ImportOptions {
    std::map<std::string, std::vector<i64>> shapes;  // by input
    std::map<std::string, i64> dims;                 // by the name of a size
    std::map<std::string, Path> custom_operators;    // the C++ file for each "domain::Name"
};

/// Throws `Error` for a model that cannot be compiled. Unsupported operators are all listed at once.
Model import_model(const ModelProto& proto, const ImportOptions& options);

}  // namespace ingot::onnx
