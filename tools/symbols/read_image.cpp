// PE images: what a DLL or a program exports and imports.
#include "tools/symbols/readers.h"

namespace ingot::symbols {
namespace {

constexpr u16 kMagic32 = 0x10B;
constexpr u16 kMagic64 = 0x20B;
constexpr u32 kExportDirectory = 0;
constexpr u32 kImportDirectory = 1;
constexpr u32 kDelayImportDirectory = 13;

class ImageReader {
public:
    explicit ImageReader(ByteView file) : file_(file) {
        const u64 signature = file.read<u32>(0x3C);
        if (file.part(signature, 4, "the PE header").text() != std::string_view("PE\0\0", 4)) {
            fail("it has no PE header");
        }
        layout_ = read_coff_layout(file, signature + 4);
        header_ = file.part(signature + 24, file.read<u16>(signature + 20), "the optional header");
        const u16 magic = header_.read<u16>(0);
        if (magic != kMagic32 && magic != kMagic64) {
            fail("its optional header is neither PE32 nor PE32+");
        }
        wide_ = magic == kMagic64;
    }

    Module read() {
        read_exports();
        read_imports();
        read_delayed_imports();
        read_definitions();
        return {.machine = layout_.machine, .symbols = std::move(symbols_)};
    }

private:
    struct Directory {
        u32 address = 0;
        u32 size = 0;
    };

    Directory directory(u32 index) const {
        const u64 count_offset = wide_ ? 108 : 92;
        if (index >= header_.read<u32>(count_offset)) {
            return {};
        }
        return {header_.read<u32>(count_offset + 4 + 8 * index), header_.read<u32>(count_offset + 8 + 8 * index)};
    }

    const Section* section_at(u64 address) const {
        for (const Section& section : layout_.sections) {
            const u32 size = section.memory_size != 0 ? section.memory_size : section.file_size;
            if (address >= section.address && address - section.address < size) {
                return &section;
            }
        }
        return nullptr;
    }

    /// The bytes from a relative virtual address to the end of its section.
    ByteView at(u64 address, const char* what) const {
        const Section* section = section_at(address);
        if (section == nullptr) {
            fail("{} lies in no section", what);
        }
        return file_.part(section->file_offset, section->file_size, "its section")
            .from(address - section->address, what);
    }

    ByteView array_at(u32 address, u64 size, const char* what) const {
        return size == 0 ? ByteView() : at(address, "its section").part(0, size, what);
    }

    std::string_view name_at(u64 address) const { return at(address, "a name's section").terminated(0); }

    Symbol export_at(u32 address, u32 ordinal) const {
        Symbol symbol{.role = Role::Export, .ordinal = ordinal};
        const Directory exports = directory(kExportDirectory);
        if (address >= exports.address && address - exports.address < exports.size) {
            symbol.forwarder = name_at(address);
        } else if (const Section* section = section_at(address)) {
            symbol.kind = section->kind();
        }
        return symbol;
    }

    void read_exports() {
        if (directory(kExportDirectory).address == 0) {
            return;
        }
        const ByteView table = at(directory(kExportDirectory).address, "the export directory");
        const u32 first_ordinal = table.read<u32>(16);
        const u64 count = table.read<u32>(20);
        const u64 name_count = table.read<u32>(24);
        const ByteView addresses = array_at(table.read<u32>(28), 4 * count, "the table of exports");
        const ByteView names = array_at(table.read<u32>(32), 4 * name_count, "the table of exported names");
        const ByteView slots = array_at(table.read<u32>(36), 2 * name_count, "the table of ordinals");

        std::vector<bool> named(count);
        for (u64 index = 0; index < name_count; ++index) {
            const u16 slot = slots.read<u16>(2 * index);
            symbols_.push_back(export_at(addresses.read<u32>(4 * slot), first_ordinal + slot));
            symbols_.back().name = name_at(names.read<u32>(4 * index));
            named[slot] = true;
        }
        for (u32 slot = 0; slot < count; ++slot) {
            if (const u32 address = addresses.read<u32>(u64{4} * slot); !named[slot] && address != 0) {
                symbols_.push_back(export_at(address, first_ordinal + slot));
            }
        }
    }

    /// `base` is what to take from an entry to make it a relative address.
    void read_import_list(Symbol import, u64 address, u64 base) {
        const ByteView entries = at(address, "a list of imports");
        const u64 width = wide_ ? 8 : 4;
        for (u64 offset = 0;; offset += width) {
            const u64 entry = wide_ ? entries.read<u64>(offset) : entries.read<u32>(offset);
            if (entry == 0) {
                return;
            }
            if (symbols_.size() > file_.size() / 4) {
                fail("its lists of imports overlap");
            }
            const bool by_ordinal = entry >> (8 * width - 1) != 0;
            import.ordinal = by_ordinal ? std::optional<u32>(entry & 0xFFFFU) : std::nullopt;
            import.name = by_ordinal ? std::string_view() : name_at(entry - base + 2);
            symbols_.push_back(import);
        }
    }

    void read_imports() {
        if (directory(kImportDirectory).address == 0) {
            return;
        }
        const ByteView table = at(directory(kImportDirectory).address, "the import directory");
        for (u64 entry = 0; table.read<u32>(entry + 12) != 0; entry += 20) {
            // Some linkers write only the list that the loader overwrites.
            const u32 list = table.read<u32>(entry) != 0 ? table.read<u32>(entry) : table.read<u32>(entry + 16);
            read_import_list({.role = Role::Import, .dll = name_at(table.read<u32>(entry + 12))}, list, 0);
        }
    }

    void read_delayed_imports() {
        if (directory(kDelayImportDirectory).address == 0) {
            return;
        }
        const ByteView table = at(directory(kDelayImportDirectory).address, "the delay-load directory");
        for (u64 entry = 0; table.read<u32>(entry + 4) != 0; entry += 32) {
            // Visual C++ 6 wrote absolute addresses.
            const u64 base = wide_ || (table.read<u32>(entry) & 1U) != 0 ? 0 : header_.read<u32>(28);
            read_import_list({.role = Role::Import, .dll = name_at(table.read<u32>(entry + 4) - base), .delayed = true},
                             table.read<u32>(entry + 16) - base, base);
        }
    }

    /// MinGW leaves a symbol table in an image until it is stripped. It shows what is there but not exported.
    void read_definitions() {
        try {
            for (Symbol symbol : read_symbol_table(file_, layout_)) {
                if (symbol.role == Role::Defined && symbol.kind != Kind::Unknown) {
                    symbol.role = Role::Local;
                    symbols_.push_back(symbol);
                }
            }
        } catch (const Error&) {
            return;  // the loader never reads this table, so a stale one does no harm
        }
    }

    ByteView file_;
    ByteView header_;
    CoffLayout layout_;
    bool wide_ = false;
    std::vector<Symbol> symbols_;
};

}  // namespace

Module read_image(ByteView file) { return ImageReader(file).read(); }

}  // namespace ingot::symbols
