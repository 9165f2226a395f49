// Static and import libraries, as Microsoft's, GNU's and LLVM's tools write them.
#include <map>

#include "tools/symbols/readers.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

constexpr u64 kHeaderSize = 60;

struct Member {
    u64 offset = 0;  // of its header
    std::string_view name;
    ByteView content;
};

struct Archive {
    std::vector<Member> members;
    std::multimap<u64, std::string_view> index;  // the names that the member at each offset defines
};

u64 header_number(std::string_view field) {
    const std::optional<u64> number = number_from(trimmed(field));
    if (!number) {
        fail("a member's header has {} where a number belongs", in_quotes(printable(trimmed(field))));
    }
    return *number;
}

/// Microsoft ends a long name with a zero, and GNU with "/\n".
std::string_view member_name(std::string_view field, ByteView long_names) {
    if (field.starts_with('/')) {
        field = long_names.from(header_number(field.substr(1)), "a member's name").text();
        field = field.substr(0, field.find_first_of(std::string_view("\0\n", 2)));
    }
    return field.substr(0, field.size() - (field.ends_with('/') ? 1 : 0));
}

/// The first index is big-endian in both dialects.
void read_index(ByteView table, u64 file_size, Archive& archive) {
    const u64 count = __builtin_bswap32(table.read<u32>(0));
    u64 name_offset = 4 + 4 * count;
    for (u64 entry = 0; entry < count; ++entry) {
        const u64 offset = __builtin_bswap32(table.read<u32>(4 + 4 * entry));
        if (offset >= file_size) {  // the only sign of a file that was cut between two members
            fail("the index names a member past the end of the file");
        }
        name_offset +=
            archive.index.emplace_hint(archive.index.end(), offset, table.terminated(name_offset))->second.size() + 1;
    }
}

Archive read_members(ByteView file, Binary& binary) {
    const bool thin = file.text().starts_with("!<thin>");
    Archive archive;
    ByteView long_names({}, "the table of long names");
    for (u64 offset = 8; offset < file.size();) {
        const std::string_view header = file.part(offset, kHeaderSize, "a member's header").text();
        if (!header.ends_with("`\n")) {
            fail("there is no member's header at byte {}", offset);
        }
        const std::string_view field = trimmed(header.substr(0, 16));
        const bool is_table = field.starts_with('/') && (field.size() == 1 || !is_digit(field[1]));
        const u64 size = thin && !is_table ? 0 : header_number(header.substr(48, 10));
        const ByteView content = file.part(offset + kHeaderSize, size, "a member");
        if (field == "//") {
            long_names = content;
        } else if (field == "/" && offset == 8) {
            read_index({content.text(), "the index"}, file.size(), archive);
        } else if (field.starts_with("#1/")) {  // BSD puts a long name before the content
            const ByteView name = content.part(0, header_number(field.substr(3)), "a member's name");
            archive.members.push_back({offset, name.padded(), content.from(name.size(), "a member")});
        } else if (!is_table) {
            Member& member = archive.members.emplace_back(Member{offset, member_name(field, long_names), content});
            if (thin) {
                binary.member_files.push_back(binary.path.parent_path() / path_from_utf8(printable(member.name)));
                binary.storage.push_back(map_file(binary.member_files.back()));
                member.content = {binary.storage.back().view(), "a member"};
            }
        }
        offset += kHeaderSize + size + size % 2;
    }
    return archive;
}

/// In a GNU import library each import refers to a head object, and that to a tail object, which names the DLL.
class DllNames {
public:
    explicit DllNames(const std::vector<CoffObject>& objects) {
        for (const CoffObject& object : objects) {
            for (const Symbol& symbol : object.module.symbols) {
                if (object.builds_import_table && symbol.role == Role::Defined) {
                    definers_.emplace(symbol.name, &object);
                }
            }
        }
    }

    std::string_view of(const CoffObject& start) const {
        const CoffObject* object = &start;
        for (int step = 0; step < 2 && object != nullptr; ++step) {
            const auto link = std::ranges::find(object->module.symbols, Role::Undefined, &Symbol::role);
            const auto next = link == object->module.symbols.end() ? definers_.end() : definers_.find(link->name);
            object = next == definers_.end() ? nullptr : next->second;
        }
        return object == nullptr ? std::string_view() : object->dll_name;
    }

private:
    std::map<std::string_view, const CoffObject*> definers_;
};

/// The stubs that a piece of an import table amounts to. The head and the tail have none.
Module as_stubs(const CoffObject& object, const DllNames& dll_names) {
    Module module{.member = object.module.member, .machine = object.module.machine};
    const bool has_thunk = std::ranges::any_of(object.module.symbols, [](const Symbol& symbol) {
        return symbol.role == Role::Defined && symbol.kind == Kind::Code;
    });
    for (const Symbol& symbol : object.module.symbols) {
        if (std::string_view name = symbol.name; symbol.role == Role::Defined && consume(name, kImportPrefix)) {
            module.symbols.push_back({.name = name,
                                      .role = Role::Stub,
                                      .kind = has_thunk ? Kind::Code : Kind::Data,
                                      .ordinal = object.ordinal,
                                      .dll = dll_names.of(object),
                                      .import_name = object.ordinal ? std::string_view() : object.import_name});
        }
    }
    return module;
}

CoffObject read_member(const Member& member, const Archive& archive) {
    CoffObject object;
    try {
        object = read_object(member.content);
    } catch (const Error& error) {
        fail("in {}, {}", in_quotes(printable(member.name)), error.what());
    }
    object.module.member = member.name;
    if (!object.module.link_time_option.empty()) {  // only the index knows what it defines
        for (auto [entry, end] = archive.index.equal_range(member.offset); entry != end; ++entry) {
            object.module.symbols.push_back({.name = entry->second});
        }
    }
    return object;
}

}  // namespace

void read_archive(ByteView file, Binary& binary) {
    const Archive archive = read_members(file, binary);
    std::vector<CoffObject> objects;
    const Member* unreadable = nullptr;
    for (const Member& member : archive.members) {
        // Archives also carry resources and metadata, but those define no symbols.
        if (looks_like_object(member.content.text())) {
            objects.push_back(read_member(member, archive));
        } else if (archive.index.contains(member.offset)) {
            unreadable = &member;
        }
    }
    if (unreadable != nullptr && !objects.empty()) {
        fail("{} is not a COFF object", in_quotes(printable(unreadable->name)));
    }
    const DllNames dll_names(objects);
    binary.format = Format::StaticLibrary;
    for (CoffObject& object : objects) {
        const Module& module = binary.modules.emplace_back(object.builds_import_table ? as_stubs(object, dll_names)
                                                                                      : std::move(object.module));
        if (!module.symbols.empty() && module.symbols.front().role == Role::Stub) {
            binary.format = Format::ImportLibrary;
        }
    }
}

}  // namespace ingot::symbols
