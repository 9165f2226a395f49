// How the files of a compile are told from the user's own.
#pragma once

#include "support/overwrite.h"

namespace ingot {

/// The bytes before the description in a library. After them come 16 decimal digits of its length, and the JSON.
constexpr std::string_view kDescriptionMarker = "\x7fIngot description\x1a";

extern const FileKind kSharedLibrary;
extern const FileKind kStaticLibrary;
extern const FileKind kImportLibrary;
extern const FileKind kWeightFile;
extern const FileKind kHeader;
extern const FileKind kCmakePackage;

}  // namespace ingot
