#pragma once

#include "machine/target.h"

namespace ingot {

Path cmake_package_file(const std::string& name);

/// The text of NAMEConfig.cmake. It has one row for each target, and keeps the other targets' rows of `earlier`, so
/// that builds for several systems can share a folder.
std::string cmake_package(const std::string& name, const Target& target, const std::string& file_name,
                          std::string_view earlier);

/// The file names of the libraries that the text of a package lists.
std::vector<Path> libraries_in_package(std::string_view package);

}  // namespace ingot
