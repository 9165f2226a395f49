#pragma once

#include "onnx/file/proto.h"

namespace ingot::provider {

/// A model as an ONNX file with external data. It only points at the larger weights, which must outlive it.
class EncodedModel {
public:
    static constexpr const char* kFileName = "model.onnx";

    /// `declared` becomes the main graph's `value_info`.
    explicit EncodedModel(const onnx::ModelProto& model, const std::vector<onnx::ValueInfo>& declared = {});

    /// Differs between models that differ in anything, weights included.
    std::string fingerprint() const;
    void save(const Path& folder) const;

private:
    std::string encode(const onnx::TensorProto& tensor);
    std::string encode(const onnx::Attribute& attribute);
    std::string encode(const onnx::NodeProto& node);
    std::string encode(const onnx::GraphProto& graph, const std::vector<onnx::ValueInfo>& declared);

    std::string file_;
    std::vector<std::string_view> data_;
    std::size_t data_size_ = 0;
};

}  // namespace ingot::provider
