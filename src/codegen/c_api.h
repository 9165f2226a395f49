// A model's C functions: their header, their definitions, and the constants that describe the model to callers.
#pragma once

#include "ir/model.h"
#include "support/code_writer.h"

namespace ingot {

std::string api_header(const Model& model, const std::string& name);
std::vector<std::string> exported_names(const Model& model, const std::string& name);

/// Defines `kModel`.
void write_model_constants(CodeWriter& out, const Model& model, const std::string& name);
/// Needs `ingot::runtime::kProgram`.
void write_api_functions(CodeWriter& out, const Model& model, const std::string& name);

}  // namespace ingot
