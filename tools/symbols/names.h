// What a symbol's spelling says, whichever compiler wrote it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/symbols/binary.h"

namespace ingot::symbols {

enum class Mangling { C, Msvc, Itanium };

/// A C name with the marks of its calling convention taken apart: x86's `_f@8` is `f`, __stdcall, 8 bytes.
struct CName {
    std::string_view name;
    std::string_view convention = "__cdecl";
    std::optional<u64> argument_bytes;
};

CName parse_c_name(std::string_view symbol, Machine machine);

struct Name {
    Mangling mangling = Mangling::C;
    std::string text;  // the declaration, or a C name without decoration
};

/// Takes a symbol as the linker sees it, without `__imp_`. One that cannot be read stands for itself.
Name demangle(std::string_view symbol, Machine machine);

/// The readable name of any symbol, export or import. A reference to `__imp_NAME` is marked as dllimport.
std::string readable_name(const Symbol& symbol, Machine machine);

/// The symbol that callers use for what a DLL exports as `name`. They differ on x86, where exports lose an underscore.
std::string symbol_for_export(std::string_view name, Machine machine);
std::string_view export_for_symbol(std::string_view symbol, Machine machine);

/// The scopes and name that a declaration declares, without template arguments, so that all compilers agree on them:
/// {"ns", "Box", "get"} for `public: int __cdecl ns::Box<int>::get(void)`. Never empty. It works on text because
/// lld-link and GNU ld print nothing else.
std::vector<std::string> name_path(std::string_view declaration);

}  // namespace ingot::symbols
