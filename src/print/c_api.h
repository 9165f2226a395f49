// A model's C functions: their header, their definitions, and the constants that describe the model to callers.
#pragma once

#include "print/library.h"
#include "support/code_writer.h"

namespace ingot {

struct ApiFunction {
    std::string comment;
    std::string result;
    std::string name;  // after the prefix
    std::string parameters;
    std::string body;  // the value to return, or the statements of a function that returns nothing
};

/// Its name, type and shape.
std::string port_text(const Port& port);

std::string api_header(std::span<const NamedModel> models, const std::string& library_name);
std::vector<std::string> exported_names(std::span<const NamedModel> models);

/// Defines `kModel` and, if it has states, `kWithStates` and `kGrowingAxes`.
void write_model_constants(CodeWriter& out, const NamedModel& named);
/// Needs `ingot::runtime::kProgram`.
void write_api_functions(CodeWriter& out, const Model& model, const std::string& name);
/// Defines `ingot_library`, unless the library is static. Follows the last model's functions.
void write_library_directory(CodeWriter& out, std::span<const NamedModel> models);

/// Gives a library with GPU code the function `PREFIX_devices`: its declaration, its export, and in `unit` its
/// definition, for the runtime's program that `kProgram` names there. The first call also adds `ingot_devices`.
void add_device_listing(const std::string& prefix, CodeWriter& unit, LibrarySource& library);

}  // namespace ingot
