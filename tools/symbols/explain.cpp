#include "tools/symbols/explain.h"

#include <map>
#include <set>

#include "support/system.h"
#include "tools/symbols/diagnose.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

/// What compilers refer to by themselves and always link. In an object these are undefined, and never the trouble.
bool is_compiler_support(std::string_view symbol, Machine machine) {
    constexpr std::string_view kCpp = "??2@* ??3@* ??_U@* ??_V@* ??_7type_info@* ??_L@* ??_M@* ?_X*";
    constexpr std::string_view kC =
        "_fltused __main __chkstk _chkstk ___chkstk_ms __ImageBase __security_* __GSHandlerCheck* __CxxFrameHandler* "
        "_CxxThrowException __C_specific_handler _RTC_* _Init_thread_* _tls_index __std_* __report_rangecheckfailure "
        "__CheckForDebuggerJustMyCode __guard_* __acrt_iob_func __stdio_common_* _purecall atexit memcpy memmove "
        "memset "
        "memcmp __mingw_* __gxx_personality_* _Unwind_* __cxa_* __emutls_get_address _Znw* _Zna* _Zdl* _Zda* "
        "_ZTVN10__cxxabiv1*";
    return is_listed(symbol, kCpp) || is_listed(parse_c_name(symbol, machine).name, kC);
}

class LinkExplainer {
public:
    LinkExplainer(const ExplainRequest& request, const std::vector<Binary>& consumers, Report& report)
        : machine_(request.machine), consumers_(consumers), report_(report) {
        for (const Path& place : request.places) {
            catalogue_.add_place(place, report.notes);
        }
        for (const Binary& binary : catalogue_.binaries()) {
            if (binary.format == Format::Object && !binary.modules[0].link_time_option.empty()) {
                report.notes.push_back(fmt::format("Not searched: {} holds no machine code; rebuild it without {}.",
                                                   quoted_path(binary.path), binary.modules[0].link_time_option));
            }
            remember_modules(binary);
        }
        for (const Binary& binary : consumers) {
            remember_modules(binary);
            machine_ = machine_ == Machine::Unknown ? machine_of(binary) : machine_;
        }
    }

    void explain_log(const LinkLog& log) {
        for (const Conflict& conflict : log.conflicts) {
            const Diagnosis diagnosis = diagnose(conflict);
            report_.findings.push_back(
                {.name = conflict.key == kMachineKey ? "machine type" : conflict.key, .diagnosis = diagnosis});
        }
        for (const Rejection& rejection : log.rejections) {
            const bool has_one_object = consumers_.size() == 1 && consumers_[0].format == Format::Object;
            const Module* named = module_named(rejection.file);
            report_.findings.push_back(explain_rejection(
                rejection, named == nullptr && has_one_object ? consumers_[0].modules.data() : named));
        }
        for (const Reference& reference : log.references) {
            add(likeliest(reference), reference.object);
        }
    }

    /// Without a log, everything that the consumers do not define among themselves counts as missing.
    void explain_objects() {
        std::set<std::string_view> defined;
        for_each_symbol(consumers_, Role::Defined,
                        [&](const Binary&, const Module&, const Symbol& symbol) { defined.insert(symbol.name); });
        for_each_symbol(consumers_, Role::Undefined,
                        [&](const Binary& binary, const Module& module, const Symbol& symbol) {
                            std::string_view name = symbol.name;
                            const bool imported = consume(name, kImportPrefix);
                            if (!symbol.weak && !defined.contains(name) && !defined.contains(symbol.name) &&
                                !is_compiler_support(name, module.machine)) {
                                add({{std::string(name), false, imported}, module.machine, Linker::Unknown, &module},
                                    place_of(binary, module));
                            }
                        });
        for (const Binary& binary : consumers_) {
            if (const std::optional<Finding> rejection = foresee_rejection(binary)) {
                report_.notes.push_back(
                    fmt::format("link.exe cannot link {}. {}", rejection->name, rejection->diagnosis.explanation));
            }
        }
        if (std::ranges::any_of(report_.findings,
                                [](const Finding& at) { return at.diagnosis.cause == Cause::NotFound; })) {
            report_.notes.emplace_back(
                "An object does not say what it is linked with, so functions of the C runtime and of Windows count as "
                "missing too. Give the linker's log, or add their folders to --in.");
        }
    }

private:
    void remember_modules(const Binary& binary) {
        if (binary.format == Format::Object || binary.format == Format::StaticLibrary) {
            for (const Module& module : binary.modules) {
                const std::string file = to_utf8(binary.path.filename());
                modules_.emplace(
                    lower_case(module.member.empty() ? file : fmt::format("{}({})", file, file_name_of(module.member))),
                    &module);
            }
        }
    }

    /// The object that a log names knows its machine and its settings, if it is among the files and has no namesake.
    const Module* module_named(const std::string& object) const {
        const auto [first, last] = modules_.equal_range(lower_case(object));
        const bool agree = std::all_of(
            first, last, [first = first](const auto& at) { return at.second->machine == first->second->machine; });
        return first != last && agree ? std::prev(last)->second : nullptr;
    }

    /// Where the log can be read in several ways, the libraries decide.
    Wanted likeliest(const Reference& reference) const {
        const Module* consumer = module_named(reference.object);
        const Machine machine = machine_ != Machine::Unknown            ? machine_
                                : reference.machine != Machine::Unknown ? reference.machine
                                : consumer != nullptr                   ? consumer->machine
                                                                        : Machine::Unknown;
        for (const Spelling& spelling : reference.spellings) {
            Wanted wanted(spelling, machine, reference.linker, consumer);
            const bool is_x86_name = machine == Machine::Unknown && spelling.text.starts_with('_') &&
                                     !catalogue_.named(spelling.text.substr(1)).empty();
            if (is_x86_name || std::ranges::any_of(catalogue_.named(wanted.leaf),
                                                   [&](const Offer& offer) { return offer.scope == wanted.scope; })) {
                return wanted;
            }
        }
        return {reference.spellings[0], machine, reference.linker, consumer};
    }

    void add(const Wanted& wanted, const std::string& object) {
        const Spelling& spelling = wanted.spelling;
        const std::string symbol = std::string(spelling.imported ? kImportPrefix : "") + spelling.text;
        const auto [known, is_new] = positions_.emplace(without_blanks(symbol), report_.findings.size());
        if (is_new) {
            report_.findings.push_back({.name = (spelling.imported ? "__declspec(dllimport) " : "") + wanted.name.text,
                                        .symbol = spelling.demangled ? "" : symbol,
                                        .diagnosis = diagnose(wanted, catalogue_)});
        }
        if (!object.empty()) {
            find_or_add(report_.findings[known->second].wanted_by, object);
        }
    }

    Machine machine_;
    const std::vector<Binary>& consumers_;
    Report& report_;
    Catalogue catalogue_;
    std::multimap<std::string, const Module*> modules_;  // by the name that a log would give
    std::map<std::string, std::size_t> positions_;       // of each symbol among the findings
};

LinkLog read_log(const Path& path, const Bytes& bytes, Report& report) {
    LinkLog log = parse_link_log(bytes.view());
    if (log.empty()) {
        fail(
            "{} has no undefined symbol or mismatch from link.exe, lld-link or GNU ld; save the build's whole output, "
            "with its errors (2>&1), or give the objects",
            quoted_path(path));
    }
    if (!log.unreadable_lines.empty()) {
        report.notes.push_back(
            fmt::format("No symbol could be made out in {}, line {}.", quoted_path(path), join(log.unreadable_lines)));
    }
    return log;
}

/// With nowhere to search, objects can show only whether link.exe takes them.
void explain_objects_alone(const std::vector<Binary>& objects, Report& report) {
    const std::size_t earlier = report.findings.size();
    for (const Binary& binary : objects) {
        if (const std::optional<Finding> rejection = foresee_rejection(binary)) {
            report.findings.push_back(*rejection);
        }
    }
    if (report.findings.size() == earlier) {
        fail<UsageError>("say where the missing symbols might be, with --in LIBRARY|FOLDER...");
    }
}

}  // namespace

std::string_view to_string(Cause cause) {
    switch (cause) {
        case Cause::NotLinked: return "not-linked";
        case Cause::NoImportLibrary: return "no-import-library";
        case Cause::NotExported: return "not-exported";
        case Cause::DataNeedsDllimport: return "data-needs-dllimport";
        case Cause::DllimportOfStatic: return "dllimport-of-static";
        case Cause::ExternC: return "extern-c";
        case Cause::Signature: return "signature";
        case Cause::CallingConvention: return "calling-convention";
        case Cause::Architecture: return "architecture";
        case Cause::Compiler: return "compiler";
        case Cause::DebugRelease: return "debug-release";
        case Cause::BuildSetting: return "build-setting";
        case Cause::MissingDll: return "missing-dll";
        case Cause::MissingEntryPoint: return "missing-entry-point";
        case Cause::DamagedDll: return "damaged-dll";
        case Cause::ForeignObject: return "foreign-object";
        case Cause::InvalidInput: return "invalid-input";
        default: return "not-found";
    }
}

Report explain(const ExplainRequest& request) {
    for (const Path& place : request.places) {
        if (!std::filesystem::exists(place)) {
            fail("there is no library or folder {}", quoted_path(place));
        }
    }
    Report report;
    std::vector<LinkLog> logs;
    std::vector<Binary> consumers;
    for (const std::string& argument : request.inputs) {
        const Path input = system_path(path_from_utf8(argument));
        std::error_code ignored;
        if (LinkLog pasted = std::filesystem::exists(input, ignored) ? LinkLog() : parse_link_log(argument);
            !pasted.empty()) {
            logs.push_back(std::move(pasted));
            continue;
        }
        const Bytes bytes = map_file(input);
        const bool named_as_binary = is_listed(lower_case_extension(input), ".obj .o .lib .a .dll .exe .pyd");
        if (!named_as_binary && !looks_binary(bytes.view())) {
            logs.push_back(read_log(input, bytes, report));
        } else if (Binary binary = read_binary(input, bytes); binary.format == Format::Image) {
            explain_load(binary, request.places, report);
        } else {
            require_machine_code(binary);
            consumers.push_back(std::move(binary));
        }
    }
    if (logs.empty() && consumers.empty()) {
        return report;
    }
    if (logs.empty() && request.places.empty()) {
        explain_objects_alone(consumers, report);
        return report;
    }
    LinkExplainer explainer(request, consumers, report);
    for (const LinkLog& log : logs) {
        explainer.explain_log(log);
    }
    if (logs.empty()) {
        explainer.explain_objects();
    }
    return report;
}

}  // namespace ingot::symbols
