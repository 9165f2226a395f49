#include "tools/symbols/diagnose.h"

#include <set>

#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

using Offers = std::vector<const Offer*>;

// What objects of one compiler, or of a debug build, want from their runtime.
constexpr std::string_view kMingwRuntime = "___chkstk_ms __mingw_* __gxx_personality_* _Unwind_* __cxa_* __emutls_*";
constexpr std::string_view kMsvcRuntime =
    "__security_* __GSHandlerCheck* __CxxFrameHandler* _CxxThrowException _RTC_* _Init_thread_* __std_terminate "
    "__report_rangecheckfailure __chkstk";
constexpr std::string_view kDebugRuntime =
    "_CrtDbgReport* _malloc_dbg _calloc_dbg _realloc_dbg _free_dbg _invalid_parameter";

constexpr std::string_view kSameConfiguration =
    "Build everything as Debug or everything as Release; a prebuilt library usually comes in both.";

template <class Test>
Offers select(const Offers& offers, Test test) {
    Offers chosen;
    std::ranges::copy_if(offers, std::back_inserter(chosen), [&](const Offer* offer) { return test(*offer); });
    return chosen;
}

std::string dll_of(const Offer& offer) {
    return offer.role() == Role::Stub ? std::string(offer.symbol->dll) : to_utf8(offer.binary->path.filename());
}

std::string for_shell(const std::string& path) { return contains(path, " ") ? '"' + path + '"' : path; }

std::string implib_command(const Offer& dll) {
    const Path library = dll.binary->path.filename().replace_extension(".lib");
    return fmt::format("ingot symbols implib {} -o {}", for_shell(dll.file()), for_shell(to_utf8(library)));
}

class Diagnoser {
public:
    Diagnoser(const Wanted& wanted, const Catalogue& catalogue) : wanted_(wanted), catalogue_(catalogue) {}

    Diagnosis run() const {
        const Offers related = namesakes();
        const Offers usable = select(related, [&](const Offer& offer) { return wanted_.suits(offer.machine()); });
        if (const Offers exact = select(usable, [&](const Offer& offer) { return wanted_.is(offer); });
            !exact.empty()) {
            return out_of_reach(exact);
        }
        const auto is_public = [](const Offer& offer) { return offer.role() != Role::Local; };
        const Offers visible = select(related, is_public);
        const Offers foreign = select(visible, [&](const Offer& offer) { return differs_by_machine_only(offer); });
        if (!foreign.empty()) {
            return other_machine(*foreign[0]);
        }
        if (const Offers similar = select(usable, is_public); !similar.empty()) {
            return other_declaration(similar);
        }
        return visible.empty() ? not_found() : other_machine(*visible[0]);
    }

private:
    /// The offers that are the same function or variable to a reader of the source.
    Offers namesakes() const {
        Offers offers;
        const auto add = [&](const std::string& leaf, auto test) {
            for (const Offer& offer : catalogue_.named(leaf)) {
                if (test(offer)) {
                    offers.push_back(&offer);
                }
            }
        };
        // `extern "C"` hides a namespace, but only Microsoft's names tell a namespace from a class.
        const auto could_be_c = [](const Name& name) {
            return name.mangling == Mangling::Msvc && !is_member(name.text);
        };
        add(wanted_.leaf, [&](const Offer& offer) {
            return offer.scope == wanted_.scope || (wanted_.name.mangling == Mangling::C && could_be_c(offer.name)) ||
                   (offer.name.mangling == Mangling::C && could_be_c(wanted_.name));
        });
        if (wanted_.machine == Machine::Unknown && !wanted_.spelling.demangled &&
            wanted_.spelling.text.starts_with('_')) {
            const auto [scope, leaf] = scope_and_leaf(demangle(wanted_.spelling.text, Machine::X86).text);
            add(leaf, [&, &scope = scope](const Offer& offer) { return offer.scope == scope; });  // as if it were x86
        }
        return offers;
    }

    bool differs_by_machine_only(const Offer& offer) const {
        if (!wanted_.suits(offer.machine())) {
            return wanted_.is(offer) || without_conventions(offer.name.text) == without_conventions(wanted_.name.text);
        }
        // With no machine known: the underscore of x86, or the width of a pointer, which a declaration does not show.
        const std::string& symbol = wanted_.spelling.text;
        return wanted_.machine == Machine::Unknown &&
               (offer.name.mangling == Mangling::Msvc ? offer.name.text == wanted_.name.text
                : offer.machine() == Machine::X86     ? offer.link_name == "_" + symbol
                                                      : "_" + offer.link_name == symbol);
    }

    /// The very symbol exists, so the link was not given it or cannot use it as it is.
    Diagnosis out_of_reach(const Offers& exact) const {
        for (const Role role : {Role::Stub, Role::Export, Role::Defined}) {
            Offers offers = select(exact, [&](const Offer& offer) { return offer.role() == role; });
            if (offers.empty()) {
                continue;
            }
            std::ranges::stable_partition(offers, [](const Offer* at) { return at->binary->format != Format::Object; });
            std::ranges::stable_partition(offers, [&](const Offer* at) { return !conflict_with(*at); });
            const Offer& best = *offers[0];
            Diagnosis diagnosis = role == Role::Stub     ? in_import_library(best)
                                  : role == Role::Export ? in_dll(best)
                                                         : in_object(best);
            diagnosis.candidates =
                describe_offers(select(offers, [&](const Offer& at) { return at.binary != best.binary; }));
            return diagnosis;
        }
        const Offer& hidden = *exact[0];
        if (hidden.binary->format == Format::Image) {
            return not_exported(hidden, dll_of(hidden));
        }
        return {Cause::NotExported, hidden.file(),
                fmt::format("{} defines it with internal linkage.", place_of(*hidden.binary, *hidden.module)),
                "Remove `static` from the definition, or add `extern` if it is a constant."};
    }

    std::optional<Conflict> conflict_with(const Offer& offer) const {
        return wanted_.consumer == nullptr ? std::nullopt : conflict_between(*wanted_.consumer, offer);
    }

    Diagnosis not_linked(const Offer& offer) const {
        const bool order_matters = wanted_.linker == Linker::Gnu && offer.binary->format != Format::Object;
        return {Cause::NotLinked, offer.file(),
                fmt::format("It is in the {} {}, which {}.", to_string(offer.binary->format), offer.file(),
                            wanted_.linker == Linker::Unknown ? "the link needs" : "was not linked"),
                fmt::format("Add {} to the linker's inputs{}.", offer.file(),
                            order_matters ? ", after the objects and libraries that use it" : "")};
    }

    bool lacks_dllimport(const Offer& offer) const {
        return offer.symbol->kind == Kind::Data && !wanted_.spelling.imported;
    }

    Diagnosis in_import_library(const Offer& stub) const {
        if (!lacks_dllimport(stub)) {
            return not_linked(stub);
        }
        return {Cause::DataNeedsDllimport, stub.file(),
                fmt::format("It is data in {}, and its declaration lacks dllimport.", dll_of(stub)),
                fmt::format("Declare it __declspec(dllimport), and link {}.{}", stub.file(),
                            wanted_.linker == Linker::Gnu ? " With --enable-auto-import, linking it is enough." : "")};
    }

    Diagnosis in_dll(const Offer& dll) const {
        const std::string fix =
            fmt::format("Run `{}` and link the result{}.", implib_command(dll),
                        lacks_dllimport(dll) ? ", and declare this data __declspec(dllimport)" : "");
        for (const Binary& library : catalogue_.binaries()) {
            for (const Module& module :
                 library.format == Format::ImportLibrary ? library.modules : std::span<const Module>()) {
                if (!module.symbols.empty() && module.machine == dll.machine() &&
                    lower_case(module.symbols[0].dll) == lower_case(dll_of(dll))) {
                    return {Cause::NoImportLibrary, dll.file(),
                            fmt::format(
                                "{} exports it, but the import library {} lacks it, and may be from another version.",
                                dll.file(), to_utf8(library.path)),
                            fix};
                }
            }
        }
        return {Cause::NoImportLibrary, dll.file(),
                fmt::format("It is in {}, which has no import library.", dll.file()), fix};
    }

    static Diagnosis not_exported(const Offer& definition, const std::string& dll) {
        return {Cause::NotExported, definition.file(),
                definition.binary->format == Format::Image
                    ? fmt::format("{} defines it, but does not export it.", definition.file())
                    : fmt::format("{} defines it, but {} does not export it.", definition.file(), dll),
                "Mark it __declspec(dllexport), or link the DLL with the file from `ingot symbols def OBJECTS --for "
                "CONSUMER.obj`."};
    }

    Diagnosis in_object(const Offer& offer) const {
        if (offer.symbol->name.starts_with(kImportPrefix)) {  // an import's pointer, written by hand
            return wanted_.spelling.imported ? not_linked(offer) : in_import_library(offer);
        }
        if (const Offer* dll = catalogue_.dll_built_from(*offer.binary)) {
            return not_exported(offer, dll_of(*dll));
        }
        const std::vector<std::string>& marked = offer.module->marked_for_export;
        if (offer.binary->format == Format::Object && !marked.empty() &&
            std::ranges::count(marked, offer.link_name) == 0 &&
            std::ranges::count(marked, export_for_symbol(offer.link_name, offer.machine())) == 0) {
            return not_exported(offer, "its DLL");
        }
        if (wanted_.spelling.imported) {
            return {Cause::DllimportOfStatic, offer.file(),
                    fmt::format("It is declared dllimport, but is in the {} {}.", to_string(offer.binary->format),
                                offer.file()),
                    fmt::format(
                        "Remove dllimport (libraries have a macro for that, often NAME_STATIC) and link {}; or link "
                        "the import library of a DLL that exports it.",
                        offer.file())};
        }
        if (const std::optional<Conflict> conflict = conflict_with(offer)) {
            Diagnosis diagnosis = diagnose(*conflict);
            diagnosis.file = offer.file();
            return diagnosis;
        }
        return not_linked(offer);
    }

    Diagnosis other_machine(const Offer& offer) const {
        const std::string own(wanted_.machine != Machine::Unknown ? to_string(wanted_.machine)
                              : offer.machine() == Machine::X86   ? "64-bit Windows"
                                                                  : "x86");
        return {Cause::Architecture, offer.file(),
                fmt::format("{} has it, but is for {}, and this link is for {}.", offer.file(),
                            to_string(offer.machine()), own),
                fmt::format("Link that library's build for {}, or build for {}.", own, to_string(offer.machine()))};
    }

    bool differs_by_convention_only(const Offer& offer) const {
        if (offer.name.mangling == Mangling::C) {
            return parse_c_name(offer.link_name, offer.machine()).convention !=
                   parse_c_name(wanted_.spelling.text, offer.machine()).convention;
        }
        return without_blanks(offer.name.text) != without_blanks(wanted_.name.text) &&
               without_conventions(offer.name.text) == without_conventions(wanted_.name.text);
    }

    Diagnosis other_declaration(const Offers& similar) const {
        const Offers alike =
            select(similar, [&](const Offer& at) { return at.name.mangling == wanted_.name.mangling; });
        const Offers called_otherwise = select(alike, [&](const Offer& at) { return differs_by_convention_only(at); });
        const Offers& offers = !called_otherwise.empty() ? called_otherwise : !alike.empty() ? alike : similar;
        Diagnosis diagnosis = !called_otherwise.empty() ? other_convention(*offers[0])
                              : !alike.empty()          ? other_signature(offers)
                                                        : other_mangling(*offers[0]);
        diagnosis.candidates = describe_offers(offers);
        return diagnosis;
    }

    static Diagnosis other_convention(const Offer& offer) {
        if (offer.role() == Role::Export && offer.name.mangling == Mangling::C && !contains(offer.link_name, "@")) {
            return {Cause::NoImportLibrary, offer.file(),
                    fmt::format("{} exports it without the decoration of its calling convention.", offer.file()),
                    fmt::format("Run `{} --for CONSUMER.obj` and link the result.", implib_command(offer))};
        }
        return {
            Cause::CallingConvention, offer.file(),
            fmt::format("{} has it with another calling convention.", offer.file()),
            "Declare it with the library's convention, and check that /Gz, /Gr or /Gv is not changing the default."};
    }

    Diagnosis other_signature(const Offers& offers) const {
        const auto differs_in = [&](std::string_view mark) {
            return std::ranges::all_of(offers, [&](const Offer* offer) {
                return contains(offer->name.text, mark) != contains(wanted_.name.text, mark);
            });
        };
        const std::string file = offers[0]->file();
        if (differs_in("std::__debug::")) {
            return {Cause::DebugRelease, file,
                    fmt::format("Only one of {} and its user has _GLIBCXX_DEBUG's containers.", file),
                    "Define _GLIBCXX_DEBUG for both, or for neither."};
        }
        const char* hint =
            differs_in("cxx11")     ? " Both sides must also agree on _GLIBCXX_USE_CXX11_ABI."
            : differs_in("wchar_t") ? " Both sides must also agree on UNICODE and /Zc:wchar_t."
            : contains(wanted_.name.text, wanted_.leaf + "<") || contains(wanted_.name.text, ">::" + wanted_.leaf)
                ? " A template must be defined in its header, or instantiated for these arguments."
                : "";
        return {Cause::Signature, file, fmt::format("{} has it with another signature.", file),
                fmt::format("Declare it as the library does: use the headers of the same version.{}", hint)};
    }

    Diagnosis other_mangling(const Offer& offer) const {
        if (offer.name.mangling == Mangling::C) {
            return {Cause::ExternC, offer.file(),
                    fmt::format("It is declared as C++, but {} has it as C.", offer.file()),
                    "Put the declaration, or the #include that brings it, in extern \"C\" { }."};
        }
        if (wanted_.name.mangling == Mangling::C && !is_variable_of_mingw(offer)) {
            return {Cause::ExternC, offer.file(),
                    fmt::format("It is declared as C, but {} has it as C++.", offer.file()),
                    "Declare it extern \"C\" where it is defined, and rebuild that library."};
        }
        const bool by_mingw = offer.name.mangling == Mangling::Itanium;
        return {Cause::Compiler, offer.file(),
                fmt::format("{} was built by {}, whose C++ cannot be linked with {}'s.", offer.file(),
                            by_mingw ? "MinGW" : "MSVC", by_mingw ? "MSVC" : "MinGW"),
                "Build both with one compiler, or call the library through extern \"C\" functions."};
    }

    /// MinGW does not mangle a global variable, so its name looks like C.
    bool is_variable_of_mingw(const Offer& offer) const {
        return wanted_.linker == Linker::Gnu && offer.name.mangling == Mangling::Msvc &&
               offer.symbol->kind == Kind::Data;
    }

    bool is_one_of(std::string_view names) const {
        return is_listed(wanted_.name.text, names) ||
               is_listed(parse_c_name(wanted_.spelling.text, Machine::X86).name, names);
    }

    Diagnosis not_found() const {
        if (is_one_of(kDebugRuntime)) {
            return {Cause::DebugRelease, "",
                    "It is only in the debug C runtime: a Debug object is linked with the Release runtime.",
                    std::string(kSameConfiguration)};
        }
        const bool from_msvc = wanted_.linker == Linker::Gnu && is_one_of(kMsvcRuntime);
        if (from_msvc || (wanted_.linker != Linker::Gnu && is_one_of(kMingwRuntime))) {
            return {Cause::Compiler, "",
                    fmt::format("It belongs to the runtime of {}, which built the object that wants it.",
                                from_msvc ? "MSVC" : "MinGW"),
                    "Rebuild that object with the compiler that you link with, or use it as a DLL."};
        }
        Diagnosis diagnosis{
            Cause::NotFound, "", "It is defined in none of the files that were searched.",
            "Compile and link the source that defines it, or give its library to --in. If it belongs to "
            "a DLL, that DLL does not export it.",
            describe_offers(catalogue_.nearest(wanted_.scope, wanted_.leaf))};
        if (catalogue_.binaries().empty()) {
            diagnosis.explanation =
                "None of the linker's inputs defines it with just this signature and calling convention.";
            diagnosis.fix =
                "Link the library or source that defines it. To learn which, or how the two differ, add --in "
                "LIBRARY|FOLDER.";
        }
        if (wanted_.leaf == "`vtable'") {
            diagnosis.fix =
                "Define the class's first virtual function that is not inline: the table is made beside it.";
        }
        return diagnosis;
    }

    const Wanted& wanted_;
    const Catalogue& catalogue_;
};

}  // namespace

Diagnosis diagnose(const Wanted& wanted, const Catalogue& catalogue) { return Diagnoser(wanted, catalogue).run(); }

Diagnosis diagnose(const Conflict& conflict) {
    const std::string file = conflict.files.empty() ? "" : conflict.files[0];
    const auto file_at = [&](std::size_t index) {
        return index < conflict.files.size() ? conflict.files[index] : "another file";
    };
    const bool has_both = conflict.values.size() == 2;
    if (conflict.key == kMachineKey) {
        const std::string subject = file.empty() ? "One of the inputs" : file;
        return {Cause::Architecture, file,
                has_both ? fmt::format("{} is for {}, and this link is for {}.", subject, conflict.values[0],
                                       conflict.values[1])
                         : fmt::format("{} is for another architecture than this link.", subject),
                "Use builds for one architecture throughout."};
    }
    const std::string explanation =
        has_both ? fmt::format("{} is {} in {}, and {} in {}.", conflict.key, conflict.values[0], file_at(0),
                               conflict.values[1], file_at(1))
                 : fmt::format("{} and {} disagree about {}.", file_at(0), file_at(1), conflict.key);
    if (conflict.key == "_ITERATOR_DEBUG_LEVEL" ||
        (has_both && contains(conflict.values[0], "Debug") != contains(conflict.values[1], "Debug"))) {
        return {Cause::DebugRelease, file, "A Debug build is mixed with a Release build: " + explanation,
                std::string(kSameConfiguration)};
    }
    return {Cause::BuildSetting, file, explanation,
            conflict.key == "RuntimeLibrary"
                ? "Compile everything with /MD or everything with /MT (CMAKE_MSVC_RUNTIME_LIBRARY)."
                : "Rebuild one of them with the other's setting."};
}

std::optional<Conflict> conflict_between(const Module& consumer, const Offer& offer) {
    for (const Setting& theirs : offer.module->settings) {
        for (const Setting& ours : consumer.settings) {
            if (ours.key == theirs.key && ours.value != theirs.value) {
                return Conflict{ours.key, {theirs.value, ours.value}, {offer.file(), "the object that wants it"}};
            }
        }
    }
    return std::nullopt;
}

std::vector<std::string> describe_offers(const std::vector<const Offer*>& offers) {
    constexpr std::size_t kMostShown = 5;
    std::vector<std::string> lines;
    std::set<std::string> seen;
    for (const Offer* offer : offers) {
        const CName parts = parse_c_name(offer->link_name, offer->machine());
        std::string text = offer->name.text;
        if (offer->name.mangling == Mangling::C && (parts.argument_bytes || offer->machine() == Machine::X86)) {
            const bool is_code = offer->symbol->kind == Kind::Code && offer->role() != Role::Export;
            text = parts.argument_bytes || is_code ? fmt::format("{} {} ({})", parts.convention, text, offer->link_name)
                                                   : text;
        }
        if (lines.size() < kMostShown && seen.insert(text + to_utf8(offer->binary->path.stem())).second) {
            lines.push_back(fmt::format("{}, in {}", text, offer->file()));
        }
    }
    return lines;
}

}  // namespace ingot::symbols
