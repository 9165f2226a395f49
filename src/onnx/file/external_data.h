#pragma once

#include <map>

#include "support/basics.h"
#include "support/files.h"

namespace ingot::onnx {

/// The files beside a model that hold its weights. Each is mapped once.
class ExternalData {
public:
    explicit ExternalData(Path model) : model_(std::move(model)) {}

    /// `entries` are a tensor's "location", "offset" and "length". The location must lie under the model's folder.
    Bytes read(const std::string& tensor, const std::map<std::string, std::string>& entries, i64 bytes);

    /// Those that were read, by their location.
    const std::map<std::string, Bytes>& files() const { return files_; }

private:
    Bytes open(const std::string& location);

    Path model_;
    std::map<std::string, Bytes> files_;
};

}  // namespace ingot::onnx
