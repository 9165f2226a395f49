// The causes of a failed link, and what to do about each.
#pragma once

#include "tools/symbols/explain.h"
#include "tools/symbols/wanted.h"

namespace ingot::symbols {

Diagnosis diagnose(const Wanted& wanted, const Catalogue& catalogue);
Diagnosis diagnose(const Conflict& conflict);

/// The first setting on which the two disagree.
std::optional<Conflict> conflict_between(const Module& consumer, const Offer& offer);

/// A few of `offers`, as "declaration, in file".
std::vector<std::string> describe_offers(const std::vector<const Offer*>& offers);

/// Why link.exe calls a file invalid or corrupt. `object` is the rejected one, or null if it was not given.
Finding explain_rejection(const Rejection& rejection, const Module* object);

/// What link.exe would say of the first member of `binary` that it cannot take.
std::optional<Finding> foresee_rejection(const Binary& binary);

}  // namespace ingot::symbols
