#include "tools/symbols/catalogue.h"

#include <bit>
#include <numeric>
#include <tuple>

#include "support/error.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

namespace fs = std::filesystem;

u64 letters_of(std::string_view name) {
    u64 letters = 0;
    for (const char letter : lower_case(name)) {
        letters |= u64{1} << (static_cast<u8>(letter) % 64U);
    }
    return letters;
}

/// Levenshtein's distance, or anything above `most` once it must exceed that.
std::size_t edit_distance(std::string_view first, std::string_view second, std::size_t most) {
    std::vector<std::size_t> row(second.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : first) {
        std::size_t diagonal = row[0]++;
        for (std::size_t at = 1; at < row.size(); ++at) {
            const std::size_t replaced = diagonal + (letter == second[at - 1] ? 0 : 1);
            diagonal = row[at];
            row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
        }
        if (*std::ranges::min_element(row) > most) {
            return most + 1;
        }
    }
    return row.back();
}

}  // namespace

std::vector<Path> files_under(const Path& folder) {
    std::vector<Path> files;
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
        if (std::error_code ignored; entry.is_regular_file(ignored)) {
            files.push_back(entry.path().lexically_normal());
        }
    }
    std::ranges::sort(files);
    return files;
}

std::pair<std::string, std::string> scope_and_leaf(std::string_view declaration) {
    std::vector<std::string> path = name_path(declaration);
    std::string leaf = std::move(path.back());
    path.pop_back();
    return {join(path, "::"), std::move(leaf)};
}

void Catalogue::add_place(const Path& place, std::vector<std::string>& notes) {
    if (!fs::is_directory(place)) {
        add(read_binary(place));
        return;
    }
    for (const Path& file : files_under(place)) {
        if (is_listed(lower_case_extension(file), ".lib .a .dll .pyd .obj .o")) {
            try {
                add(read_binary(file));
            } catch (const Error& error) {
                notes.push_back(fmt::format("Not searched: {}.", error.what()));
            }
        }
    }
}

const Binary& Catalogue::add(Binary binary) {
    const Binary& kept = binaries_.emplace_back(std::move(binary));
    for (const Module& module : kept.modules) {
        for (const Symbol& symbol : module.symbols) {
            std::string_view name = symbol.name;
            if (symbol.role == Role::Undefined || symbol.role == Role::Import || name.empty()) {
                continue;
            }
            consume(name, kImportPrefix);
            Offer offer{&kept, &module, &symbol};
            offer.link_name = symbol.role == Role::Export ? symbol_for_export(name, module.machine) : name;
            offer.name = demangle(offer.link_name, module.machine);
            auto [scope, leaf] = scope_and_leaf(offer.name.text);
            offer.scope = std::move(scope);
            Bucket& bucket = by_leaf_[leaf];
            bucket.letters = letters_of(leaf);
            bucket.offers.push_back(std::move(offer));
        }
    }
    dlls_.clear();
    return kept;
}

std::span<const Offer> Catalogue::named(const std::string& leaf) const {
    const auto found = by_leaf_.find(leaf);
    return found == by_leaf_.end() ? std::span<const Offer>() : found->second.offers;
}

std::vector<const Offer*> Catalogue::nearest(const std::string& scope, const std::string& leaf) const {
    const std::size_t most = std::min<std::size_t>(leaf.size() / 3, 3);
    const std::string wanted = lower_case(leaf);
    const u64 letters = letters_of(leaf);
    std::vector<std::pair<std::size_t, const Offer*>> scored;
    for (const auto& [name, bucket] : by_leaf_) {
        if (std::max(name.size(), leaf.size()) - std::min(name.size(), leaf.size()) > most ||
            std::popcount(bucket.letters ^ letters) > static_cast<int>(2 * most)) {
            continue;
        }
        const std::size_t distance = edit_distance(wanted, lower_case(name), most);
        for (const Offer& offer : distance <= most ? bucket.offers : std::span<const Offer>()) {
            if (offer.role() != Role::Local && (offer.scope == scope || distance == 0)) {
                scored.emplace_back(offer.scope == scope ? distance : 1 + edit_distance(scope, offer.scope, 8), &offer);
            }
        }
    }
    std::ranges::stable_sort(scored, [](const auto& a, const auto& b) {
        return std::tie(a.first, a.second->name.text) < std::tie(b.first, b.second->name.text);
    });
    return mapped(scored, [](const auto& entry) { return entry.second; });
}

const Offer* Catalogue::dll_built_from(const Binary& binary) const {
    const auto [known, is_new] = dlls_.emplace(&binary, nullptr);
    if (!is_new) {
        return known->second;
    }
    for (const Module& module : binary.modules) {
        for (const Symbol& symbol : module.symbols) {
            if (symbol.role != Role::Defined || symbol.mergeable) {  // an inline function is in everything
                continue;
            }
            for (const Offer& offer : named(scope_and_leaf(demangle(symbol.name, module.machine).text).second)) {
                if ((offer.role() == Role::Export || offer.role() == Role::Stub) && offer.binary != &binary &&
                    offer.link_name == symbol.name && offer.machine() == module.machine) {
                    return known->second = &offer;
                }
            }
        }
    }
    return nullptr;
}

}  // namespace ingot::symbols
