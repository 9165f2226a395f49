#pragma once

#include "machine/library_source.h"
#include "support/code_writer.h"

namespace ingot {

/// Gives a library with GPU code the function `PREFIX_devices`: its declaration, its export, and in `unit` its
/// definition, for the runtime's program that `kProgram` names there. The first call also adds `ingot_devices`.
void add_device_listing(const std::string& prefix, CodeWriter& unit, LibrarySource& library);

}  // namespace ingot
