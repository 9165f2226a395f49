// COFF objects: ordinary, /bigobj, and the short records of import libraries.
#include <map>

#include "tools/symbols/readers.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

using namespace std::string_view_literals;

constexpr u32 kSectionHoldsCode = 0x20;
constexpr u32 kSectionIsComdat = 0x1000;
constexpr u32 kSectionExecutes = 0x20000000;

constexpr u8 kClassExternal = 2;
constexpr u8 kClassStatic = 3;
constexpr u8 kClassWeakExternal = 105;
constexpr i32 kAbsoluteSection = -1;
constexpr u8 kComdatNoDuplicates = 1;
constexpr u8 kComdatAssociative = 5;

// Import records, /bigobj and /GL objects all start so, and differ in the version and class id that follow.
constexpr std::string_view kExtendedHeader = "\0\0\xFF\xFF"sv;
constexpr std::string_view kBigObjectId = "\xC7\xA1\xBA\xD1\xEE\xBA\xA9\x4B\xAF\x20\xFA\xF6\x6A\xA4\xDC\xB8";
constexpr std::string_view kBitcode = "BC\xC0\xDE";

std::vector<Section> read_sections(ByteView file, u64 offset, u64 count) {
    const ByteView table = file.part(offset, count * 40, "the section table");
    std::vector<Section> sections;
    for (u64 at = 0; at < table.size(); at += 40) {
        const Section section{.name = table.part(at, 8, "a section's name").padded(),
                              .memory_size = table.read<u32>(at + 8),
                              .address = table.read<u32>(at + 12),
                              .file_size = table.read<u32>(at + 16),
                              .file_offset = table.read<u32>(at + 20),
                              .flags = table.read<u32>(at + 36)};
        if (section.file_offset != 0 && section.file_size != 0) {
            file.part(section.file_offset, section.file_size, "a section");
        }
        sections.push_back(section);
    }
    return sections;
}

ByteView content_of(ByteView file, const Section& section) {
    return file.part(section.file_offset, section.file_offset == 0 ? 0 : section.file_size, "a section");
}

class SymbolTable {
public:
    SymbolTable(ByteView file, const CoffLayout& layout)
        : layout_(layout), record_size_(layout.big ? 20 : 18), mergeable_(layout.sections.size()) {
        records_ = file.part(layout.symbols_offset, layout.symbol_count * record_size_, "the symbol table");
        const ByteView rest = file.from(layout.symbols_offset + records_.size(), "the string table");
        strings_ = file.part(layout.symbols_offset + records_.size(), rest.read<u32>(0), "the string table");
    }

    std::vector<Symbol> read() {
        std::vector<Symbol> symbols;
        for (u64 index = 0; index < layout_.symbol_count; index += 1 + record(index).auxiliaries) {
            if (const std::optional<Symbol> symbol = symbol_at(index); symbol && !symbol->name.empty()) {
                symbols.push_back(*symbol);
            }
        }
        return symbols;
    }

    /// A name of more than eight letters lies in the string table.
    std::string_view full_name(const Section& section) const {
        const std::optional<u64> offset =
            section.name.starts_with('/') ? number_from(section.name.substr(1)) : std::nullopt;
        return offset && *offset < strings_.size() ? strings_.from(*offset, "a section's name").padded() : section.name;
    }

    /// The first symbol in such a section describes it, and the second is its key.
    std::vector<Comdat> comdats() const {
        std::map<u32, Comdat> found;
        for (u64 index = 0; index < layout_.symbol_count; index += 1 + record(index).auxiliaries) {
            const Record entry = record(index);
            if (entry.section <= 0 || entry.section > length(layout_.sections) ||
                (section(entry.section).flags & kSectionIsComdat) == 0) {
                continue;
            }
            const auto number = static_cast<u32>(entry.section);
            const auto [comdat, is_first] =
                found.try_emplace(number, Comdat{number, full_name(section(entry.section))});
            comdat->second.has_key |=
                !is_first || (entry.auxiliaries > 0 && bytes(index + 1).read<u8>(14) == kComdatAssociative);
        }
        return mapped(found, [](const auto& entry) { return entry.second; });
    }

private:
    struct Record {
        u32 value;
        i32 section;  // from 1; zero if undefined, and negative if it needs none
        bool is_function;
        u8 storage_class;
        u8 auxiliaries;
    };

    ByteView bytes(u64 index) const { return records_.part(index * record_size_, record_size_, "a symbol"); }

    Record record(u64 index) const {
        const ByteView at = bytes(index);
        // The 16-bit number is unsigned up to 0xFEFF, and only the special values above that are negative.
        const i32 narrow = at.read<u16>(12) > 0xFEFF ? at.read<i16>(12) : at.read<u16>(12);
        return {at.read<u32>(8), layout_.big ? at.read<i32>(12) : narrow, at.read<u16>(record_size_ - 4) == 0x20,
                at.read<u8>(record_size_ - 2), at.read<u8>(record_size_ - 1)};
    }

    std::string_view name(u64 index) const {
        const ByteView at = bytes(index);
        return at.read<u32>(0) == 0 ? strings_.terminated(at.read<u32>(4)) : at.part(0, 8, "a name").padded();
    }

    const Section& section(i32 number) const {
        if (number > length(layout_.sections)) {
            fail("a symbol lies in section {} of {}", number, layout_.sections.size());
        }
        return layout_.sections[number - 1];
    }

    Symbol placed(Symbol symbol, i32 number) const {
        if (number > 0) {
            symbol.kind = section(number).kind();
            symbol.per_thread = is_listed(section(number).name, ".tls .tls$*");
            symbol.mergeable = mergeable_[number - 1];
        }
        return symbol;
    }

    std::optional<Symbol> symbol_at(u64 index) {
        const Record entry = record(index);
        if (entry.storage_class == kClassWeakExternal) {
            // It names a fallback: its own definition, another symbol, or the absolute zero of a weak reference.
            const i32 fallback = record(bytes(index + 1).read<u32>(0)).section;
            const Role role = fallback == kAbsoluteSection ? Role::Undefined : Role::Defined;
            return placed({.name = name(index), .role = role, .weak = true}, fallback);
        }
        if (entry.storage_class == kClassExternal) {
            if (entry.section != 0) {
                return placed({.name = name(index)}, entry.section);
            }
            const bool is_common = entry.value != 0;
            return is_common ? Symbol{.name = name(index), .kind = Kind::Data, .mergeable = true}
                             : Symbol{.name = name(index), .role = Role::Undefined};
        }
        if (entry.storage_class != kClassStatic || entry.section <= 0) {
            return std::nullopt;
        }
        if (entry.auxiliaries > 0 && !entry.is_function) {  // describes its section
            const bool is_comdat = (section(entry.section).flags & kSectionIsComdat) != 0;
            mergeable_[entry.section - 1] = is_comdat && bytes(index + 1).read<u8>(14) != kComdatNoDuplicates;
            return std::nullopt;
        }
        if (is_listed(name(index), ".* $*")) {  // a label
            return std::nullopt;
        }
        return placed({.name = name(index), .role = Role::Local}, entry.section);
    }

    const CoffLayout& layout_;
    u64 record_size_;
    std::vector<bool> mergeable_;
    ByteView records_;
    ByteView strings_;
};

/// The options that the compiler left for the linker, without their quotes.
std::vector<std::string> directives_in(std::string_view text) {
    consume(text, "\xEF\xBB\xBF");
    std::vector<std::string> directives(1);
    bool quoted = false;
    for (const char letter : text) {
        if (letter == '"') {
            quoted = !quoted;
        } else if (!quoted && (is_blank(letter) || letter == '\0')) {
            directives.emplace_back();
        } else {
            directives.back() += letter;
        }
    }
    return directives;
}

void read_directives(std::string_view text, Module& module) {
    for (const std::string& directive : directives_in(text)) {
        const std::size_t colon = directive.find(':');
        if (colon == kNowhere) {
            continue;
        }
        const std::string option = lower_case(directive.substr(1, colon - 1));
        const std::string value = directive.substr(colon + 1);
        if (const std::size_t equals = value.find('='); option == "failifmismatch" && equals != kNowhere) {
            module.settings.push_back({value.substr(0, equals), value.substr(equals + 1)});
        } else if (option == "export") {
            module.marked_for_export.push_back(value.substr(0, value.find_first_of(",=")));
        }
    }
}

Module read_import_record(ByteView file) {
    enum NameType { kOrdinal, kSame, kWithoutPrefix, kUndecorated, kGiven };
    const ByteView names = file.part(20, file.read<u32>(12), "an import record");
    const u16 type = file.read<u16>(18);
    Symbol stub{.name = names.terminated(0), .role = Role::Stub, .kind = (type & 3U) == 0 ? Kind::Code : Kind::Data};
    stub.dll = names.terminated(stub.name.size() + 1);
    const std::string_view bare = stub.name.substr(is_listed(stub.name, "_* @* ?*") ? 1 : 0);
    switch (type >> 2U & 7U) {
        case kOrdinal: stub.ordinal = file.read<u16>(16); break;
        case kSame: stub.import_name = stub.name; break;
        case kWithoutPrefix: stub.import_name = bare; break;
        case kUndecorated: stub.import_name = bare.substr(0, bare.find('@')); break;
        case kGiven: stub.import_name = names.terminated(stub.name.size() + stub.dll.size() + 2); break;
        default: fail("an import record has an unknown type");
    }
    return {.machine = Machine{file.read<u16>(6)}, .symbols = {stub}};
}

/// GCC signs its objects, and the others each have a section of their own.
std::string toolchain_of(ByteView file, const CoffLayout& layout, const SymbolTable& table) {
    for (const Section& section : layout.sections) {
        const std::string_view name = table.full_name(section);
        if (std::string_view sign = name == ".rdata$zzz" ? content_of(file, section).padded() : "";
            consume(sign, "GCC: ")) {
            return "MinGW's GCC " + printable(sign);
        }
        if (name == ".llvm_addrsig") {
            return "LLVM (Clang, or another compiler that is built on it)";
        }
        if (name == ".chks64") {
            return "Microsoft's compiler";
        }
    }
    return {};
}

CoffLayout read_big_layout(ByteView file) {
    return {.machine = Machine{file.read<u16>(6)},
            .sections = read_sections(file, 56, file.read<u32>(44)),
            .symbols_offset = file.read<u32>(48),
            .symbol_count = file.read<u32>(52),
            .big = true};
}

void read_import_section(std::string_view name, ByteView content, CoffObject& object) {
    object.builds_import_table = true;
    if (name == ".idata$7") {
        object.dll_name = content.padded();
    } else if (name == ".idata$6" && content.size() > 2) {
        object.import_name = content.from(2, "an import's name").padded();
    } else if (name == ".idata$5" && content.size() >= 4 && content.read<u8>(content.size() - 1) == 0x80) {
        object.ordinal = content.read<u16>(0);
    }
}

}  // namespace

Kind Section::kind() const { return (flags & (kSectionHoldsCode | kSectionExecutes)) != 0 ? Kind::Code : Kind::Data; }

CoffLayout read_coff_layout(ByteView file, u64 header_offset) {
    const ByteView header = file.part(header_offset, 20, "the COFF header");
    return {.machine = Machine{header.read<u16>(0)},
            .sections = read_sections(file, header_offset + 20 + header.read<u16>(16), header.read<u16>(2)),
            .symbols_offset = header.read<u32>(8),
            .symbol_count = header.read<u32>(12)};
}

std::vector<Symbol> read_symbol_table(ByteView file, const CoffLayout& layout) {
    return layout.symbols_offset == 0 || layout.symbol_count == 0 ? std::vector<Symbol>()
                                                                  : SymbolTable(file, layout).read();
}

bool looks_like_object(std::string_view bytes) {
    if (bytes.starts_with(kExtendedHeader) || bytes.starts_with(kBitcode)) {
        return true;
    }
    if (bytes.size() < 2) {
        return false;
    }
    // An object for no machine in particular, such as an alias, has few sections and no optional header.
    const ByteView file(bytes, "the file");
    const Machine machine{file.read<u16>(0)};
    return machine == Machine::Unknown
               ? bytes.size() >= 20 && bytes[3] == 0 && file.read<u32>(12) != 0 && file.read<u16>(16) == 0
               : to_string(machine) != to_string(Machine::Unknown);
}

CoffObject read_object(ByteView file) {
    if (file.text().starts_with(kBitcode)) {
        return {.module = {.link_time_option = "-flto"}};
    }
    const bool extended = file.text().starts_with(kExtendedHeader);
    if (extended && file.read<u16>(4) == 0) {
        return {.module = read_import_record(file)};
    }
    if (extended && file.part(12, 16, "the COFF header").text() != kBigObjectId) {
        return {.module = {.machine = Machine{file.read<u16>(6)}, .link_time_option = "/GL"}};
    }
    const CoffLayout layout = extended ? read_big_layout(file) : read_coff_layout(file, 0);
    CoffObject object{.module = {.machine = layout.machine, .symbols = read_symbol_table(file, layout)}};
    if (!object.module.symbols.empty()) {
        const SymbolTable table(file, layout);
        object.module.comdats = table.comdats();
        object.module.toolchain = toolchain_of(file, layout, table);
    }
    for (const Section& section : layout.sections) {
        if (section.name == ".drectve") {
            read_directives(content_of(file, section).text(), object.module);
        } else if (section.name.starts_with(".idata$")) {
            read_import_section(section.name, content_of(file, section), object);
        }
    }
    if (std::ranges::any_of(object.module.symbols,
                            [](const Symbol& at) { return at.name.ends_with("__gnu_lto_slim"); })) {
        object.module = {.machine = layout.machine, .link_time_option = "-flto"};
    }
    return object;
}

}  // namespace ingot::symbols
