#pragma once

#include <string>

namespace ingot {

/// A .res file with what Windows shows under a DLL's properties: its name, and the version of Ingot that made it.
std::string version_resource(const std::string& name, const std::string& file_name);

}  // namespace ingot
