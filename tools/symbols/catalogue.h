// Everything that a set of libraries and folders offers, for looking up by name.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tools/symbols/names.h"

namespace ingot::symbols {

/// The files in `folder`, at any depth and in a fixed order. Folders that cannot be read are passed over.
std::vector<Path> files_under(const Path& folder);

/// A definition, an export or an import library's stub.
struct Offer {
    const Binary* binary = nullptr;
    const Module* module = nullptr;
    const Symbol* symbol = nullptr;
    std::string link_name;  // by which an object refers to it, without `__imp_`
    Name name;
    std::string scope;  // "ns::Box", as `name_path` gives it

    Role role() const { return symbol->role; }
    Machine machine() const { return module->machine; }
    std::string file() const { return to_utf8(binary->path); }
};

/// Splits a `name_path` into its scope and its last part.
std::pair<std::string, std::string> scope_and_leaf(std::string_view declaration);

class Catalogue {
public:
    /// A file that cannot be read is an error if it is named, and a note if it merely lies in a folder.
    void add_place(const Path& place, std::vector<std::string>& notes);
    const Binary& add(Binary binary);

    const std::deque<Binary>& binaries() const { return binaries_; }

    /// The offers whose name ends in `leaf`, in any scope.
    std::span<const Offer> named(const std::string& leaf) const;

    /// The offers with the same name in another scope, or with a name that is a few letters away; the best first.
    std::vector<const Offer*> nearest(const std::string& scope, const std::string& leaf) const;

    /// A DLL that was linked from `binary`, to judge by what it exports; or its import library.
    const Offer* dll_built_from(const Binary& binary) const;

private:
    struct Bucket {
        std::vector<Offer> offers;
        u64 letters = 0;  // the set of the name's letters, which rules out most names cheaply
    };

    std::deque<Binary> binaries_;
    std::unordered_map<std::string, Bucket> by_leaf_;
    mutable std::map<const Binary*, const Offer*> dlls_;
};

}  // namespace ingot::symbols
