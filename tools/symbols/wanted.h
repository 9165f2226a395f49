#pragma once

#include "tools/symbols/catalogue.h"
#include "tools/symbols/link_log.h"

namespace ingot::symbols {

/// A missing symbol, with all that is known of who wants it.
struct Wanted {
    Wanted(Spelling spelled, Machine target, Linker reporter, const Module* module);

    Spelling spelling;
    Machine machine;         // may be unknown
    Linker linker;           // unknown if an object was read instead of a log
    const Module* consumer;  // may be null
    Name name;
    std::string scope;
    std::string leaf;

    /// Whether `offer` has this very name, for whichever machine.
    bool is(const Offer& offer) const;

    /// Whether code for `other` could be in the same link. Without a known machine, the spelling may rule it out.
    bool suits(Machine other) const;
};

/// Whether a Microsoft declaration is that of a member of a class.
bool is_member(std::string_view declaration);

/// A declaration without blanks and calling conventions, for comparing.
std::string without_conventions(std::string text);

}  // namespace ingot::symbols
