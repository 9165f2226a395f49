// How the files of a compile are told from the user's own.
#pragma once

#include "support/overwrite.h"

namespace ingot {

extern const FileKind kSharedLibrary;
extern const FileKind kStaticLibrary;
extern const FileKind kImportLibrary;
extern const FileKind kWeightFile;
extern const FileKind kHeader;
extern const FileKind kCmakePackage;

}  // namespace ingot
