// Why link.exe calls a file invalid or corrupt.
#pragma once

#include "tools/symbols/explain.h"
#include "tools/symbols/link_log.h"

namespace ingot::symbols {

/// `object` is the rejected one, or null if it was not given.
Finding explain_rejection(const Rejection& rejection, const Module* object);

/// What link.exe would say of the first member of `binary` that it cannot take.
std::optional<Finding> foresee_rejection(const Binary& binary);

}  // namespace ingot::symbols
