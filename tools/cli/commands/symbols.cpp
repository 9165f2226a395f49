#include <map>

#include "support/error.h"
#include "tools/cli/command.h"
#include "tools/cli/json.h"
#include "tools/symbols/choose_exports.h"
#include "tools/symbols/explain.h"
#include "tools/symbols/names.h"
#include "tools/symbols/text.h"

namespace ingot::cli {
namespace {

using symbols::Binary;
using symbols::Machine;
using symbols::Role;

struct SymbolsArguments {
    std::vector<Path> files;
    std::vector<std::string> files_or_texts;
    Path file;
    Path output;
    std::vector<std::string> include;
    std::vector<std::string> exclude;
    std::vector<Path> consumers;
    std::vector<Path> places;
    std::string library;
    std::string machine;
    Path toolchain;
    bool ordinals = false;
    bool force = false;
    bool json = false;
};

std::vector<Binary> read_all(const std::vector<Path>& files) {
    std::vector<Binary> binaries;
    for (const Path& file : files) {
        binaries.push_back(symbols::read_binary(file));
        require_machine_code(binaries.back());
    }
    return binaries;
}

Machine machine_option(const std::string& name) {
    const Machine machine = symbols::machine_named(name);
    if (machine == Machine::Unknown && !name.empty()) {
        fail<UsageError>("--machine takes x86, x64 or arm64, not {}", in_quotes(name));
    }
    return machine;
}

void protect(const std::vector<Binary>& binaries, OverwriteRule& rule) {
    for (const Binary& binary : binaries) {
        rule.inputs.push_back(binary.path);
        append(rule.inputs, binary.member_files);
    }
}

std::string symbol_line(const symbols::Symbol& symbol, Machine machine) {
    const std::string_view kind = symbol.kind == symbols::Kind::Unknown ? "" : to_string(symbol.kind);
    std::string line =
        fmt::format("  {:<9} {:<4}  {}", to_string(symbol.role), kind, symbol.name.empty() ? "(no name)" : symbol.name);
    line += symbol.ordinal ? fmt::format(" @{}", *symbol.ordinal) : "";
    line += symbol.forwarder.empty() ? "" : fmt::format(" -> {}", symbol.forwarder);
    line += symbol.dll.empty() ? "" : fmt::format(" from {}", symbol.dll);
    line += symbol.delayed ? " (delay-loaded)" : symbol.weak ? " (weak)" : "";
    if (const std::string readable = readable_name(symbol, machine); readable != symbol.name) {
        line.append("  ").append(readable);
    }
    return inert(line);
}

Json symbol_json(const symbols::Symbol& symbol, const symbols::Module& module) {
    Json entry;
    const auto add_if = [&](bool present, const char* key, const auto& value) {
        if (present) {
            entry[key] = value;
        }
    };
    entry["name"] = symbol.name;
    entry["demangled"] = readable_name(symbol, module.machine);
    entry["role"] = to_string(symbol.role);
    entry["kind"] = to_string(symbol.kind);
    add_if(symbol.ordinal.has_value(), "ordinal", symbol.ordinal.value_or(0));
    add_if(!symbol.forwarder.empty(), "forwarder", symbol.forwarder);
    add_if(!symbol.dll.empty(), "dll", symbol.dll);
    add_if(!symbol.import_name.empty(), "import_name", symbol.import_name);
    add_if(symbol.delayed, "delayed", true);
    add_if(symbol.weak, "weak", true);
    add_if(!module.member.empty(), "member", module.member);
    return entry;
}

/// One symbol a line, and never the whole document in memory: a library may have a million.
void list_as_json(const std::vector<Binary>& binaries) {
    print_line(R"({"version": 1, "files": [)");
    for (const Binary& binary : binaries) {
        std::string line =
            fmt::format(R"( {{"path": {}, "format": "{}", "machine": "{}", "symbols": [)",
                        json_text(to_utf8(binary.path), -1), to_string(binary.format), to_string(machine_of(binary)));
        const char* separator = "";
        for (const symbols::Module& module : binary.modules) {
            for (const symbols::Symbol& symbol : module.symbols) {
                if (symbol.role != Role::Local) {
                    print_line(line + separator);
                    line = "  " + json_text(symbol_json(symbol, module), -1);
                    separator = ",";
                }
            }
        }
        print_line(line + (&binary == &binaries.back() ? "]}" : "]},"));
    }
    print_line("]}");
}

void list(const SymbolsArguments& arguments) {
    const std::vector<Binary> binaries = read_all(arguments.files);
    if (arguments.json) {
        list_as_json(binaries);
        return;
    }
    for (const Binary& binary : binaries) {
        print_line(fmt::format("{}: {}, {}", inert(to_utf8(binary.path)), to_string(binary.format),
                               to_string(machine_of(binary))));
        for (const symbols::Module& module : binary.modules) {
            if (!module.member.empty() && binary.format == symbols::Format::StaticLibrary) {
                print_line(" " + inert(module.member) + ":");
            }
            for (const symbols::Symbol& symbol : module.symbols) {
                if (symbol.role != Role::Local) {
                    print_line(symbol_line(symbol, module.machine));
                }
            }
        }
    }
}

void report_written(const SymbolsArguments& arguments, const symbols::ExportChoice& choice) {
    const i64 data = std::ranges::count(choice.def.exports, true, &symbols::DefExport::data);
    if (arguments.json) {
        print_json({{"output", to_utf8(arguments.output)},
                    {"library", choice.def.library},
                    {"exports", choice.def.exports.size()},
                    {"data", data},
                    {"warnings", choice.warnings}});
        return;
    }
    for (const std::string& warning : choice.warnings) {
        print_note("warning: " + warning);
    }
    if (!arguments.output.empty()) {
        print_line(fmt::format("{}: {} code and {} data exports", to_utf8(arguments.output),
                               symbols::with_commas(choice.def.exports.size() - data), symbols::with_commas(data)));
    }
}

void def(const SymbolsArguments& arguments) {
    if (arguments.json && arguments.output.empty()) {
        fail<UsageError>("--json needs -o, since the .def file would otherwise go to the standard output too");
    }
    const std::vector<Binary> binaries = read_all(arguments.files);
    const std::vector<Binary> consumers = read_all(arguments.consumers);
    if (!arguments.output.empty()) {
        OverwriteRule rule{.force = arguments.force};
        protect(binaries, rule);
        protect(consumers, rule);
        rule.check(arguments.output, symbols::kDefFile, "give -o another file");
    }
    symbols::ExportChoice choice =
        choose_exports(binaries, {arguments.include, arguments.exclude, consumers, arguments.ordinals});
    choice.def.library = arguments.library.empty() ? choice.def.library : arguments.library;
    const std::string text = print_def(choice.def);
    if (arguments.output.empty()) {
        print_line(trimmed(text));
    } else {
        write_output(arguments.output, text);
    }
    report_written(arguments, choice);
}

void implib(const SymbolsArguments& arguments) {
    const std::vector<Binary> consumers = read_all(arguments.consumers);
    OverwriteRule rule{.inputs = {arguments.file}, .force = arguments.force};
    protect(consumers, rule);
    rule.check(arguments.output, symbols::kImportLibraryOfAnyDll, "give -o another file");
    const std::string name = to_utf8(arguments.file);
    const Bytes bytes = map_file(arguments.file);
    Machine machine = machine_option(arguments.machine);
    symbols::ExportChoice choice;
    if (symbols::looks_binary(bytes.view()) || lower_case(name).ends_with(".dll")) {
        const std::vector<Binary> dll = {symbols::read_binary(arguments.file, bytes)};
        if (dll[0].format != symbols::Format::Image) {
            fail("{} is not a DLL; give a DLL or a .def file, which `ingot symbols def` can write", in_quotes(name));
        }
        if (machine != Machine::Unknown && machine != machine_of(dll[0])) {
            fail<UsageError>("{} is for {}; leave --machine out", in_quotes(name), to_string(machine_of(dll[0])));
        }
        machine = machine_of(dll[0]);
        choice = choose_exports(dll, {});
    } else {
        choice.def = symbols::parse_def(bytes.view(), name);
        machine = machine != Machine::Unknown ? machine : consumers.empty() ? Machine::X64 : machine_of(consumers[0]);
    }
    if (!arguments.library.empty() || choice.def.library.empty()) {
        choice.def.library = arguments.library.empty() ? to_utf8(arguments.file.stem()) + ".dll" : arguments.library;
    }
    decorate_as_called(choice.def, consumers);
    write_output(arguments.output, make_import_library(choice.def, machine, Toolchain(arguments.toolchain)));
    report_written(arguments, choice);
}

/// Findings with the same explanation and fix are printed together: one forgotten library gives hundreds.
void print_findings(const std::vector<symbols::Finding>& findings) {
    std::vector<std::vector<const symbols::Finding*>> groups;
    std::map<std::string, std::size_t> positions;
    for (const symbols::Finding& finding : findings) {
        const auto [at, is_new] =
            positions.emplace(finding.diagnosis.explanation + finding.diagnosis.fix, groups.size());
        (is_new ? groups.emplace_back() : groups[at->second]).push_back(&finding);
    }
    for (const auto& group : groups) {
        for (const symbols::Finding* finding : group) {
            print_line(inert(finding->name));
            if (const std::span users = finding->wanted_by; !users.empty()) {
                const std::size_t shown = std::min<std::size_t>(users.size(), 3);
                print_line("    wanted by " + inert(join(users.first(shown))) +
                           (shown < users.size() ? fmt::format(" and {} more", users.size() - shown) : ""));
            }
            for (const std::string& candidate : finding->diagnosis.candidates) {
                print_line("    compare   " + inert(candidate));
            }
        }
        print_line("  cause: " + inert(group[0]->diagnosis.explanation));
        print_line("  fix:   " + inert(group[0]->diagnosis.fix) + (&group == &groups.back() ? "" : "\n"));
    }
    if (findings.empty()) {
        print_line("Nothing is missing.");
    }
}

void explain(const SymbolsArguments& arguments) {
    const symbols::Report report =
        symbols::explain({arguments.files_or_texts, arguments.places, machine_option(arguments.machine)});
    if (!arguments.json) {
        print_findings(report.findings);
        for (const std::string& note : report.notes) {
            print_line("\n" + inert(note));
        }
        return;
    }
    Json findings = Json::array();
    for (const auto& [name, symbol, wanted_by, diagnosis] : report.findings) {
        findings.push_back({{"name", name},
                            {"symbol", symbol},
                            {"wanted_by", wanted_by},
                            {"cause", to_string(diagnosis.cause)},
                            {"file", diagnosis.file},
                            {"explanation", diagnosis.explanation},
                            {"fix", diagnosis.fix},
                            {"candidates", diagnosis.candidates}});
    }
    print_json({{"findings", findings}, {"notes", report.notes}});
}

}  // namespace

Command symbols_command() {
    const auto given = std::make_shared<SymbolsArguments>();
    const Option json = json_option(given->json);
    const Option force = force_option(given->force);
    const Option library = {"--library", "NAME.dll", &given->library, "The DLL's file name"};
    return {.name = "symbols",
            .summary = "Read Windows libraries, write .def files and import libraries, and explain link errors",
            .subcommands = {
                {"list",
                 "List what objects, libraries, DLLs and programs define, export, import and leave undefined",
                 {{"files", "FILE", &given->files, "Objects, libraries, DLLs or programs", Need::kRequired}, json},
                 [given] { list(*given); }},
                {"def",
                 "Write the .def file that turns static libraries into a DLL, or that describes a DLL",
                 {{"files", "FILE", &given->files, "Static libraries and objects; or a DLL, or its import library",
                   Need::kRequired},
                  {"-o,--output", "FILE.def", &given->output, "Where to write it; default: the standard output"},
                  {"--include", "REGEX", &given->include, "Export only the demangled names that match one of these"},
                  {"--exclude", "REGEX", &given->exclude, "Leave out the demangled names that match"},
                  {"--for", "CONSUMER.obj", &given->consumers, "Export exactly what these leave undefined",
                   Need::kOptional, true},
                  {"--ordinals", "", &given->ordinals, "Keep the ordinals of a DLL's named exports"},
                  library,
                  force,
                  json},
                 [given] { def(*given); }},
                {"implib",
                 "Make the import library of a DLL",
                 {{"file", "DLL|DEF", &given->file, "The DLL, or a .def file", Need::kRequired},
                  {"-o,--output", "FILE.lib", &given->output, "Where to write it", Need::kRequired},
                  {"--machine", "MACHINE", &given->machine, "For a .def file: x86, x64 (default) or arm64"},
                  {"--for", "CONSUMER.obj", &given->consumers, "On x86, take the __stdcall decoration from these",
                   Need::kOptional, true},
                  {"--toolchain", "DIR", &given->toolchain, "Use this LLVM instead of the ziglang package"},
                  library,
                  force,
                  json},
                 [given] { implib(*given); }},
                {"explain",
                 "Give the cause and the fix of each unresolved symbol, missing DLL and missing entry point",
                 {{"files", "FILE|TEXT", &given->files_or_texts,
                   "A linker's log, objects, a program or DLL that does not load, a message, or a mangled name",
                   Need::kRequired},
                  {"--in", "LIBRARY|FOLDER", &given->places, "Where to search", Need::kOptional, true},
                  {"--machine", "MACHINE", &given->machine, "What the link was for, if the log does not show it"},
                  json},
                 [given] { explain(*given); }},
            }};
}

}  // namespace ingot::cli
