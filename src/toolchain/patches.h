// Changes to what Clang and the linkers write, for which they have no option.
#pragma once

#include "support/files.h"

namespace ingot {

/// Puts a hash of a COFF object in the place of its time. By that field Microsoft's incremental linker sees whether a
/// member of a static library has changed.
void stamp_with_hash(const Path& object);

/// Takes a symbol out of the exports of a Mach-O library, and renews the ad-hoc signature if there is one.
void remove_export(const Path& library, std::string_view symbol);

}  // namespace ingot
