// The readers behind `read_binary`, one for each format of Microsoft's "PE Format" specification.
#pragma once

#include "tools/symbols/binary.h"
#include "tools/symbols/byte_view.h"

namespace ingot::symbols {

struct Section {
    std::string_view name;
    u32 memory_size = 0;
    u32 address = 0;
    u32 file_size = 0;
    u32 file_offset = 0;
    u32 flags = 0;

    Kind kind() const;
};

/// Where a COFF header, which objects and images share, puts things.
struct CoffLayout {
    Machine machine = Machine::Unknown;
    std::vector<Section> sections;
    u32 symbols_offset = 0;
    u32 symbol_count = 0;
    bool big = false;  // /bigobj: 32-bit section numbers
};

CoffLayout read_coff_layout(ByteView file, u64 header_offset);
std::vector<Symbol> read_symbol_table(ByteView file, const CoffLayout& layout);

struct CoffObject {
    Module module;
    // GNU import libraries are ordinary objects that build the import table from sections named .idata$N.
    bool builds_import_table = false;
    std::string_view dll_name;     // in the object that holds it
    std::string_view import_name;  // in the object of one import, which has this or an ordinal
    std::optional<u32> ordinal;
};

bool looks_like_object(std::string_view bytes);
CoffObject read_object(ByteView file);

Module read_image(ByteView file);

/// Fills in the format and modules of `binary`.
void read_archive(ByteView file, Binary& binary);

}  // namespace ingot::symbols
