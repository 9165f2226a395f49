// The outputs of one run, as `ingot run` shows them.
#pragma once

#include "host/array.h"
#include "host/labels.h"
#include "tools/cli/json.h"

namespace ingot::cli {

/// A sequence becomes NAME.0, NAME.1 and so on. An absent optional is left out.
std::vector<NamedArray> collect_outputs(const ingot_model& model, const std::vector<ingot_value>& values);

/// Whether they are those of `--detect`.
bool are_detections(const std::vector<NamedArray>& outputs);

/// Throws if there are outputs of scores, and none has a class for each label.
void check_labels(const Labels& labels, const std::vector<NamedArray>& outputs);

/// It refers to the outputs.
class Answers {
public:
    /// `top` classes are listed for an output of scores. An embedding has the same shape, but is shown by its values.
    Answers(const std::vector<NamedArray>& outputs, const Labels& labels, i64 top, bool starts_with_embedding);

    /// With "outputs" and, after `--detect`, "boxes".
    const Json& report() const { return report_; }
    void print() const;
    std::string one_line() const;

private:
    const std::vector<NamedArray>& outputs_;
    Json report_;
};

}  // namespace ingot::cli
