#include "tools/symbols/def_file.h"

#include <map>
#include <set>

#include "support/error.h"
#include "tools/symbols/names.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

constexpr std::string_view kIgnoredStatements = "DESCRIPTION HEAPSIZE STACKSIZE VERSION STUB SECTIONS SEGMENTS";

// The keywords of link.exe, lld-link and GNU ld together.
constexpr std::string_view kKeywords =
    "BASE CODE CONSTANT DATA DESCRIPTION DIRECTIVE EXCLUDE_SYMBOLS EXECUTE EXPORTAS EXPORTS HEAPSIZE IMPORTS LIBRARY "
    "NAME NONAME PRIVATE READ SECTIONS SEGMENTS SHARED STACKSIZE STUB VERSION WRITE constant data noname private";

struct Token {
    std::string_view text;
    bool quoted = false;

    bool is(std::string_view words) const { return !quoted && is_listed(text, words); }
};

std::vector<Token> tokens_of(std::string_view line) {
    std::vector<Token> tokens;
    for (line = trimmed(line); !line.empty() && line[0] != ';'; line = trimmed(line)) {
        const bool quoted = line[0] == '"';
        const std::size_t end = quoted           ? line.find('"', 1)
                                : line[0] == '=' ? line.find_first_not_of('=')
                                                 : line.find_first_of(" \t=;");
        if (quoted && end == kNowhere) {
            fail("a quotation mark is not closed");
        }
        tokens.push_back({quoted ? line.substr(1, end - 1) : line.substr(0, end), quoted});
        line.remove_prefix(std::min(end, line.size() - (quoted ? 1 : 0)) + (quoted ? 1 : 0));
    }
    return tokens;
}

u32 ordinal_from(std::string_view text) {
    const std::optional<u64> number = text.starts_with("0x") ? number_from(text.substr(2), 16) : number_from(text);
    if (!number || *number == 0 || *number > kMostExports) {
        fail("{} is not an ordinal from 1 to 65535", in_quotes(text));
    }
    return *number;
}

DefExport parse_export(std::span<const Token> tokens) {
    DefExport entry{.name = std::string(tokens[0].text)};
    if (entry.name.empty() || tokens[0].is("=*") || (!tokens[0].quoted && !std::ranges::all_of(entry.name, is_ascii))) {
        fail("{} is not a name; if it is meant as one, put it in quotation marks", in_quotes(entry.name));
    }
    for (std::size_t at = 1; at < tokens.size(); ++at) {
        const Token& token = tokens[at];
        const auto operand = [&] {
            if (++at == tokens.size()) {
                fail("nothing follows {}", in_quotes(token.text));
            }
            return std::string(tokens[at].text);
        };
        if (token.is("=")) {
            entry.target = operand();
        } else if (token.is("== EXPORTAS")) {
            entry.import_name = operand();
        } else if (token.is("@*")) {
            entry.ordinal = ordinal_from(token.is("@") ? operand() : token.text.substr(1));
        } else if (token.is("NONAME noname") && entry.ordinal) {
            entry.nameless = true;
        } else if (token.is("DATA data CONSTANT constant")) {
            entry.data = true;
        } else if (token.is("PRIVATE private")) {
            entry.is_private = true;
        } else {
            fail("{} is out of place; write each export on its own line, as NAME [@ORDINAL [NONAME]] [DATA] [PRIVATE]",
                 in_quotes(token.text));
        }
    }
    return entry;
}

enum class Part { Start, Exports, Other };

void parse_line(std::span<const Token> tokens, Part& part, DefFile& def) {
    if (tokens.empty()) {
        return;
    }
    if (tokens[0].is("LIBRARY NAME")) {
        def.library = tokens.size() > 1 && !tokens[1].is("BASE") ? tokens[1].text : "";
        if (!def.library.empty() && !contains(def.library, ".")) {
            def.library += tokens[0].is("NAME") ? ".exe" : ".dll";
        }
    } else if (tokens[0].is("EXPORTS")) {
        part = Part::Exports;
        parse_line(tokens.subspan(1), part, def);
    } else if (tokens[0].is(kIgnoredStatements)) {
        part = tokens[0].is("SECTIONS SEGMENTS") ? Part::Other : part;
    } else if (part == Part::Exports) {
        def.exports.push_back(parse_export(tokens));
    } else if (part == Part::Start) {
        fail("expected LIBRARY or EXPORTS, and found {}", in_quotes(tokens[0].text.substr(0, 40)));
    }
}

std::string written(std::string_view name, std::string_view also_plain = "") {
    if (contains(name, "\"") || printable(name) != name) {
        fail("the name {} cannot be written in a .def file; leave it out with --exclude", in_quotes(printable(name)));
    }
    const bool plain = !name.empty() && !is_digit(name[0]) && !is_listed(name, kKeywords) &&
                       std::ranges::all_of(name, [&](char letter) {
                           return is_word(letter) || letter == '?' || letter == '@' || letter == '$' ||
                                  also_plain.find(letter) != kNowhere;
                       });
    return plain ? std::string(name) : fmt::format("\"{}\"", name);
}

/// What lld-link must be told so that the stub has the symbol that callers use, and asks for the name that is exported.
DefExport as_stub(DefExport entry, Machine machine) {
    entry.target.clear();  // only the DLL cares
    if (const std::string symbol = symbol_for_export(entry.name, machine);
        symbol != entry.name && contains(symbol, "@")) {
        entry.import_name = entry.import_name.empty() && !entry.nameless ? entry.name : entry.import_name;
        entry.name = symbol;
    }
    return entry;
}

/// A comment or any other layout shows the hand of a person or of another tool.
bool is_as_printed(std::string_view content) {
    try {
        return print_def(parse_def(content, "")) == decode_text(content);
    } catch (const Error&) {
        return false;
    }
}

/// lld-link dates the members 0, as Microsoft's tools do not, and has descriptors, as GNU's do not.
bool is_import_library_of_lld(std::string_view content) {
    constexpr std::size_t kFirstDate = 24;
    if (!is_archive(content) || content.size() < kFirstDate || !content.substr(kFirstDate).starts_with("0 ") ||
        !contains(content, "__IMPORT_DESCRIPTOR_")) {
        return false;
    }
    try {
        const Binary binary = read_binary({}, Bytes(nullptr, content));
        return binary.format == Format::ImportLibrary && std::ranges::all_of(binary.modules, [](const Module& module) {
                   return std::ranges::count(module.symbols, Role::Defined, &Symbol::role) == 0;
               });
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

DefFile parse_def(std::string_view bytes, std::string_view source) {
    const std::string text = decode_text(bytes);
    DefFile def;
    Part part = Part::Start;
    int number = 0;
    for (const std::string_view line : split(text, "\n")) {
        concerning(fmt::format("{}, line {}", in_quotes(source), ++number),
                   [&] { parse_line(tokens_of(line), part, def); });
    }
    return def;
}

std::string print_def(const DefFile& def) {
    std::string text = def.library.empty() ? "" : fmt::format("LIBRARY {}\n", written(def.library, "."));
    text += "EXPORTS\n";
    for (const DefExport& entry : def.exports) {
        text += "    " + written(entry.name);
        text += entry.target.empty() ? "" : " = " + written(entry.target, ".");
        text += entry.ordinal ? fmt::format(" @{}", *entry.ordinal) : "";
        text += entry.nameless ? " NONAME" : "";
        text += entry.data ? " DATA" : "";
        text += entry.is_private ? " PRIVATE" : "";
        text += entry.import_name.empty() ? "" : " == " + written(entry.import_name);
        text += '\n';
    }
    return text;
}

void decorate_as_called(DefFile& def, const std::vector<Binary>& consumers) {
    std::map<std::string_view, std::string_view> decorated;
    for_each_symbol(consumers, Role::Undefined, [&](const Binary&, const Module& module, const Symbol& symbol) {
        std::string_view name = symbol.name;
        consume(name, kImportPrefix);
        if (const CName parsed = parse_c_name(name, module.machine); parsed.argument_bytes) {
            decorated.emplace(parsed.name, name);
        }
    });
    for (const DefExport& entry : def.exports) {  // some DLLs export both spellings
        if (const std::string symbol = symbol_for_export(entry.name, Machine::X86); contains(symbol, "@")) {
            decorated.erase(parse_c_name(symbol, Machine::X86).name);
        }
    }
    for (DefExport& entry : def.exports) {
        if (const auto found = decorated.find(entry.name); found != decorated.end()) {
            entry.import_name = entry.import_name.empty() && !entry.nameless ? entry.name : entry.import_name;
            entry.name = found->second;
        }
    }
}

std::string make_import_library(const DefFile& def, Machine machine, const Toolchain& toolchain) {
    if (def.exports.empty()) {
        fail("there are no exports, so there is nothing to import");
    }
    if (def.exports.size() > kMostExports) {
        fail("no DLL has {} exports, since the limit is 65,535; cut them down with `ingot symbols def --for`",
             with_commas(def.exports.size()));
    }
    if (machine != Machine::X86 && machine != Machine::X64 && machine != Machine::Arm64 && machine != Machine::Arm) {
        fail("cannot make an import library for the machine '{}'; give --machine x86, x64 or arm64",
             to_string(machine));
    }
    DefFile stubs{def.library};
    std::set<std::string_view> seen;
    for (const DefExport& entry : def.exports) {
        if (seen.insert(entry.name).second) {
            stubs.exports.push_back(as_stub(entry, machine));
        }
    }
    const TemporaryFolder folder;
    write_file(folder.path() / "exports.def", print_def(stubs));
    toolchain.run("lld-link",
                  {"/lib", "/def:exports.def", fmt::format("/machine:{}", to_string(machine)), "/out:exports.lib"},
                  folder.path());
    return std::string(map_file(folder.path() / "exports.lib").view());
}

const FileKind kDefFile = {"a .def file", is_as_printed};
const FileKind kImportLibraryOfAnyDll = {"an import library", is_import_library_of_lld};

}  // namespace ingot::symbols
