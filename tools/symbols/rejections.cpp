// Why link.exe calls a file invalid or corrupt.

#include "tools/symbols/diagnose.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

Diagnosis foreign_object(const Rejection& rejection, const Module* object) {
    Diagnosis diagnosis{Cause::ForeignObject, rejection.file,
                        "The file is most likely not corrupt: it is another toolchain's, usually MinGW's, whose COMDAT "
                        "sections link.exe does not take. Give the object too, to see the section and the toolchain.",
                        "Rebuild it with MSVC or clang-cl. Or link with the toolchain that wrote it, or make it a DLL "
                        "with C functions there and link to that."};
    if (object == nullptr) {
        return diagnosis;
    }
    const auto comdat = std::ranges::find_if(object->comdats, [&](const Comdat& at) {
        return rejection.section != 0 ? at.number == rejection.section : !at.has_key;
    });
    diagnosis.explanation = object->toolchain.empty()
                                ? "It does not say which toolchain wrote it; MinGW's assembler makes such objects."
                                : fmt::format("It was written by {}.", object->toolchain);
    if (comdat == object->comdats.end()) {
        diagnosis.explanation += " It has no such COMDAT section, so it may not be the file that was linked.";
    } else {
        diagnosis.explanation +=
            fmt::format(" Its section {:#x}, {}, is a COMDAT {} (LNK{}).", comdat->number, printable(comdat->name),
                        comdat->has_key ? "in a form that link.exe does not take"
                                        : "without the symbol that link.exe demands and GNU ld does not",
                        comdat->has_key ? 1243 : 1143);
    }
    return diagnosis;
}

Diagnosis invalid_input(const std::string& file) {
    if (lower_case(file).ends_with(".dll")) {
        return {Cause::InvalidInput, file, "A DLL was given to link.exe, which takes only its import library.",
                "Link its .lib instead; `ingot symbols implib` makes one from the DLL."};
    }
    return {Cause::InvalidInput, file,
            "It is no Windows object or library: it is cut short, or was built for Linux or macOS, or with -flto.",
            "Build or download it again; `ingot symbols list` says what it is."};
}

}  // namespace

Finding explain_rejection(const Rejection& rejection, const Module* object) {
    return {.name = rejection.file.empty() ? "invalid or corrupt file" : rejection.file,
            .diagnosis = rejection.is_for_comdat ? foreign_object(rejection, object) : invalid_input(rejection.file)};
}

std::optional<Finding> foresee_rejection(const Binary& binary) {
    for (const Module& module : binary.modules) {
        if (!std::ranges::all_of(module.comdats, &Comdat::has_key)) {
            return explain_rejection({.file = place_of(binary, module), .is_for_comdat = true}, &module);
        }
    }
    return std::nullopt;
}

}  // namespace ingot::symbols
