// What Ingot knows of a Windows object, library, DLL or program.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/basics.h"
#include "support/files.h"

namespace ingot::symbols {

/// The values are those of the COFF header.
enum class Machine : u16 {
    Unknown = 0,
    X86 = 0x14C,
    Arm = 0x1C4,
    X64 = 0x8664,
    Arm64Ec = 0xA641,
    Arm64X = 0xA64E,
    Arm64 = 0xAA64,
};

enum class Format { Object, StaticLibrary, ImportLibrary, Image };

enum class Role {
    Defined,    // visible to the other objects of a link
    Local,      // defined with internal linkage
    Undefined,  // wanted from another object
    Export,     // offered by an image
    Import,     // wanted by an image from a DLL
    Stub,       // an import library's stand-in for an export: defines `__imp_NAME`, and `NAME` too if it is code
};

/// From the flags of the symbol's section. References, forwarders and absolute symbols have none.
enum class Kind { Unknown, Code, Data };

constexpr std::string_view kImportPrefix = "__imp_";

/// The views point into the bytes of the `Binary`.
struct Symbol {
    std::string_view name;  // empty for an export or import that has only an ordinal
    Role role = Role::Defined;
    Kind kind = Kind::Unknown;
    std::optional<u32> ordinal;
    std::string_view dll;          // of an import or a stub
    std::string_view import_name;  // what a stub asks its DLL for; empty if it asks by ordinal
    std::string_view forwarder;    // "DLL.name" or "DLL.#ordinal", for an export that lives elsewhere
    bool weak = false;
    bool mergeable = false;  // other objects may define it too, as with inline functions
    bool per_thread = false;
    bool delayed = false;  // an import that is loaded at its first call
};

/// A `/FAILIFMISMATCH` directive: all objects of a link must agree on the value.
struct Setting {
    std::string key;
    std::string value;
};

/// A section that the linker keeps one copy of.
struct Comdat {
    u32 number = 0;  // from 1
    std::string_view name;
    bool has_key = false;  // a symbol that stands for it, or a section that it goes with. link.exe demands one.
};

/// An object, a member of an archive, or an image.
struct Module {
    std::string_view member;  // its name in the archive
    Machine machine = Machine::Unknown;
    std::vector<Symbol> symbols;
    std::vector<Setting> settings;
    std::vector<Comdat> comdats;
    std::string toolchain;                       // that wrote an object, if it left a sign
    std::vector<std::string> marked_for_export;  // by `dllexport`
    std::string_view link_time_option;           // the compiler option that left it without machine code, if one did
};

struct Binary {
    Path path;
    Format format = Format::Object;
    std::vector<Module> modules;
    std::vector<Bytes> storage;
    std::vector<Path> member_files;  // of a thin archive
};

/// Whether the file starts like something that `read_binary` takes, or like another system's binary.
bool looks_binary(std::string_view bytes);

Binary read_binary(const Path& path);
Binary read_binary(const Path& path, const Bytes& bytes);

/// Refuses a file built for link-time code generation, whose sections do not exist yet.
void require_machine_code(const Binary& binary);

/// Calls `visit(binary, module, symbol)` for each symbol of that role.
template <class Visit>
void for_each_symbol(const std::vector<Binary>& binaries, Role role, Visit visit) {
    for (const Binary& binary : binaries) {
        for (const Module& module : binary.modules) {
            for (const Symbol& symbol : module.symbols) {
                if (symbol.role == role) {
                    visit(binary, module, symbol);
                }
            }
        }
    }
}

/// The first machine that a module names.
Machine machine_of(const Binary& binary);

/// "foo.obj" or "foo.lib(bar.obj)".
std::string place_of(const Binary& binary, const Module& module);

/// Takes the spellings of Microsoft's tools and of GNU's. Gives `Unknown` for anything else.
Machine machine_named(std::string_view name);

std::string_view to_string(Machine machine);
std::string_view to_string(Format format);
std::string_view to_string(Role role);
std::string_view to_string(Kind kind);

}  // namespace ingot::symbols
