#include "tools/symbols/binary.h"

#include "tools/symbols/readers.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

bool is_any_archive(std::string_view bytes) { return is_archive(bytes) || bytes.starts_with("!<thin>\n"); }

bool is_for_another_system(std::string_view bytes) {
    return bytes.starts_with("\177ELF") || bytes.starts_with("\xCF\xFA\xED\xFE") ||
           bytes.starts_with("\xCA\xFE\xBA\xBE");
}

}  // namespace

bool looks_binary(std::string_view bytes) {
    return is_any_archive(bytes) || bytes.starts_with("MZ") || looks_like_object(bytes) || is_for_another_system(bytes);
}

Binary read_binary(const Path& path) { return read_binary(path, map_file(path)); }

Binary read_binary(const Path& path, const Bytes& bytes) {
    const std::string name = quoted_path(path);
    if (is_for_another_system(bytes.view())) {
        fail("{} was built for Linux or macOS; give the Windows build", name);
    }
    if (!looks_binary(bytes.view())) {
        fail("{} is {}; give a Windows object, library, DLL or program", name,
             bytes.size() == 0 ? "empty" : "not a COFF or PE file");
    }
    Binary binary{.path = path, .storage = {bytes}};
    const ByteView file(bytes.view(), "the file");
    try {
        if (is_any_archive(bytes.view())) {
            read_archive(file, binary);
        } else if (bytes.view().starts_with("MZ")) {
            binary.format = Format::Image;
            binary.modules.push_back(read_image(file));
        } else {
            binary.modules.push_back(read_object(file).module);
        }
    } catch (const Error& error) {
        fail("{} is truncated or damaged: {}; build or download it again", name, error.what());
    }
    if (binary.format == Format::StaticLibrary && binary.modules.empty() && bytes.size() > 8) {
        fail("{} holds no Windows objects; give a library that was built for Windows", name);
    }
    return binary;
}

void require_machine_code(const Binary& binary) {
    for (const Module& module : binary.modules) {
        if (!module.link_time_option.empty()) {
            fail(
                "{} was compiled for link-time code generation and holds no machine code; rebuild it without {} (in "
                "CMake, turn INTERPROCEDURAL_OPTIMIZATION off)",
                in_quotes(place_of(binary, module)), module.link_time_option);
        }
    }
}

Machine machine_of(const Binary& binary) {
    for (const Module& module : binary.modules) {
        if (module.machine != Machine::Unknown) {
            return module.machine;
        }
    }
    return Machine::Unknown;
}

std::string place_of(const Binary& binary, const Module& module) {
    const std::string path = to_utf8(binary.path);
    return module.member.empty() ? path : fmt::format("{}({})", path, file_name_of(module.member));
}

Machine machine_named(std::string_view name) {
    constexpr std::pair<std::string_view, Machine> kSpellings[] = {{"x86 i386 i686 win32", Machine::X86},
                                                                   {"x64 x86_64 x86-64 amd64", Machine::X64},
                                                                   {"arm64 aarch64", Machine::Arm64},
                                                                   {"arm64ec", Machine::Arm64Ec},
                                                                   {"arm", Machine::Arm}};
    for (const auto& [spellings, machine] : kSpellings) {
        if (is_listed(lower_case(name), spellings)) {
            return machine;
        }
    }
    return Machine::Unknown;
}

std::string_view to_string(Machine machine) {
    switch (machine) {
        case Machine::X86: return "x86";
        case Machine::X64: return "x64";
        case Machine::Arm: return "arm";
        case Machine::Arm64: return "arm64";
        case Machine::Arm64Ec: return "arm64ec";
        case Machine::Arm64X: return "arm64x";
        default: return "unknown";
    }
}

std::string_view to_string(Format format) {
    constexpr std::string_view kNames[] = {"object", "static library", "import library", "image"};
    return kNames[static_cast<int>(format)];
}

std::string_view to_string(Role role) {
    constexpr std::string_view kNames[] = {"defined", "local", "undefined", "export", "import", "stub"};
    return kNames[static_cast<int>(role)];
}

std::string_view to_string(Kind kind) {
    constexpr std::string_view kNames[] = {"unknown", "code", "data"};
    return kNames[static_cast<int>(kind)];
}

}  // namespace ingot::symbols
