#include "tools/symbols/wanted.h"

#include <tuple>

#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

/// Whether the spelling is one that only x86 has, or one that x86 never has.
std::optional<bool> spelled_for_x86(const Spelling& spelling, Linker linker) {
    const std::string text = spelling.demangled ? spelling.text : demangle(spelling.text, Machine::Unknown).text;
    if (spelling.demangled || spelling.text.starts_with('?')) {
        if (contains(text, "__thiscall") || contains(text, "__stdcall") || contains(text, "__fastcall")) {
            return true;
        }
        const bool has_this = is_member(text) && !contains(text, "static ");
        return has_this && !contains(text, "...") && !contains(text, "__vectorcall") ? std::optional(false)
                                                                                     : std::nullopt;
    }
    if (contains(spelling.text, "@@")) {
        return std::nullopt;
    }
    if (parse_c_name(spelling.text, Machine::X86).argument_bytes) {
        return true;
    }
    return spelling.text.starts_with('_') || linker == Linker::Gnu ? std::nullopt : std::optional(false);
}

}  // namespace

bool is_member(std::string_view declaration) { return is_listed(declaration, "public:* protected:* private:*"); }

std::string without_conventions(std::string text) {
    for (const std::string_view convention : {"__cdecl", "__stdcall", "__fastcall", "__thiscall", "__vectorcall"}) {
        text = without(text, convention);
    }
    return without_blanks(text);
}

Wanted::Wanted(Spelling spelled, Machine target, Linker reporter, const Module* module)
    : spelling(std::move(spelled)), machine(target), linker(reporter), consumer(module) {
    if (machine == Machine::Unknown && spelled_for_x86(spelling, linker) == true) {
        machine = Machine::X86;
    }
    // A Microsoft declaration has a calling convention, or is a variable with its type; an Itanium one has neither.
    const std::string& text = spelling.text;
    const bool is_variable =
        !contains(text, "(") && contains(text.substr(0, text.find('<')), " ") && !contains(text, " for ");
    const bool is_microsoft = linker != Linker::Gnu &&
                              (without_conventions(text) != without_blanks(text) || is_variable || contains(text, "`"));
    name = spelling.demangled ? Name{is_microsoft ? Mangling::Msvc : Mangling::Itanium, text} : demangle(text, machine);
    std::tie(scope, leaf) = scope_and_leaf(name.text);
}

bool Wanted::is(const Offer& offer) const {
    return spelling.demangled ? without_blanks(offer.name.text) == without_blanks(spelling.text)
                              : offer.link_name == spelling.text;
}

bool Wanted::suits(Machine other) const {
    if (other == Machine::Unknown || other == machine) {
        return true;
    }
    if (machine == Machine::Unknown) {
        return other != Machine::X86 || spelled_for_x86(spelling, linker) != false;
    }
    return machine == Machine::Arm64Ec ? other == Machine::X64 : other == Machine::Arm64X && machine == Machine::Arm64;
}

}  // namespace ingot::symbols
