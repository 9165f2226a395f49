// The file that `--quantize` writes and `--quantization` reads. docs/reference/formats.md has the format.
#pragma once

#include <optional>

#include "support/basics.h"
#include "support/overwrite.h"

namespace ingot {

/// The bytes of an activation stand for `(byte - zero_point) * scale`.
struct ByteGrid {
    float scale = 1;
    u8 zero_point = 0;
};

/// What the samples have shown of one layer.
struct LayerRecord {
    std::string name;
    std::string weights;  // their digest
    bool is_raised = false;
    std::optional<ByteGrid> input_grid;  // of a convolution
    std::vector<float> input_means;      // of each channel; none for a table
};

using QuantizationRecord = std::vector<LayerRecord>;

QuantizationRecord read_quantization_record(const Path& path);
/// `error` is only for people to read.
std::string quantization_record_text(const QuantizationRecord& record, double error);

extern const FileKind kQuantizationRecord;

}  // namespace ingot
