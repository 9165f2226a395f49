// Module-definition files, and the import libraries that are made from them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/overwrite.h"
#include "toolchain/toolchain.h"
#include "tools/symbols/binary.h"

namespace ingot::symbols {

/// Ordinals have 16 bits and start at one.
constexpr std::size_t kMostExports = 65535;

struct DefExport {
    std::string name;
    std::string target;       // after "=": another symbol, or "DLL.name" for a forwarder
    std::string import_name;  // after "==": what to ask the DLL for, where that is not `name`
    std::optional<u32> ordinal;
    bool nameless = false;
    bool data = false;
    bool is_private = false;  // left out of the import library
};

struct DefFile {
    std::string library;
    std::vector<DefExport> exports;
};

/// `source` is the file's name, for messages.
DefFile parse_def(std::string_view bytes, std::string_view source);
std::string print_def(const DefFile& def);

/// Gives each x86 export that lost its __stdcall or __fastcall decoration the name that `consumers` call it by.
void decorate_as_called(DefFile& def, const std::vector<Binary>& consumers);

std::string make_import_library(const DefFile& def, Machine machine, const Toolchain& toolchain);

extern const FileKind kDefFile;
extern const FileKind kImportLibraryOfAnyDll;

}  // namespace ingot::symbols
