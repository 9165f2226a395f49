#include "toolchain/patches.h"

#include <algorithm>
#include <fstream>
#include <functional>

#include "support/sha256.h"
#include "support/system.h"

namespace ingot {
namespace {

struct Patch {
    std::size_t offset = 0;
    std::string bytes;
};

/// `make` reads the file, which is unmapped again before it is written.
void patch_file(const Path& path, const std::function<Patch(std::string_view)>& make) {
    const Patch patch = make(map_file(path).view());
    std::fstream file(system_path(path), std::ios::binary | std::ios::in | std::ios::out);
    file.seekp(static_cast<std::streamoff>(patch.offset));
    file.write(patch.bytes.data(), static_cast<std::streamsize>(patch.bytes.size()));
    file.close();
    if (!file) {
        fail("cannot write {}: {}", quoted_path(path), std::generic_category().message(errno));
    }
}

u32 word_at(std::string_view file, std::size_t offset, std::endian order = std::endian::little) {
    INGOT_ASSERT(offset + 4 <= file.size());
    return number_in(file.substr(offset, 4), order);
}

u32 big_endian_word_at(std::string_view file, std::size_t offset) { return word_at(file, offset, std::endian::big); }

/// Where the load command of this type starts, or 0.
std::size_t find_command(std::string_view file, u32 type) {
    std::size_t at = 32;
    for (u32 count = word_at(file, 16); count > 0; --count, at += word_at(file, at + 4)) {
        if (word_at(file, at) == type) {
            return at;
        }
    }
    return 0;
}

Patch export_trie(std::string_view file) {
    constexpr u32 kDyldInfoOnly = 0x80000022;
    const std::size_t command = find_command(file, kDyldInfoOnly);
    INGOT_ASSERT(command != 0);
    const std::size_t offset = word_at(file, command + 40);
    return {offset, std::string(file.substr(offset, word_at(file, command + 44)))};
}

std::size_t take_leb128(const std::string& bytes, std::size_t& at) {
    std::size_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        const auto byte = static_cast<u8>(bytes.at(at++));
        number |= std::size_t{byte & 0x7FU} << shift;
        if (byte < 0x80) {
            return number;
        }
    }
}

/// A node is the length and the data of its own export, a count of edges, and for each a text and its node's offset.
/// Nodes stay where they are; only edges go. Returns whether nothing is left under `node`.
bool prune(std::string& trie, std::size_t node, std::string_view rest) {
    const std::size_t own_bytes = take_leb128(trie, node);
    const std::size_t count_at = node + own_bytes;
    std::size_t at = count_at + 1;
    std::string edges;
    u8 kept = 0;
    for (auto count = static_cast<u8>(trie.at(count_at)); count > 0; --count) {
        const std::size_t start = at;
        const std::string text = &trie.at(at);
        at += text.size() + 1;
        const std::size_t child = take_leb128(trie, at);
        if (!rest.starts_with(text) || !prune(trie, child, rest.substr(text.size()))) {
            edges += trie.substr(start, at - start);
            ++kept;
        }
    }
    trie[count_at] = static_cast<char>(kept);
    edges.resize(at - count_at - 1);
    trie.replace(count_at + 1, edges.size(), edges);
    return kept == 0 && (own_bytes == 0 || rest.empty());
}

/// The signature's directory has the SHA-256 of each page before it. These are those of the pages with the exports.
Patch hashes_of_exports(std::string_view file) {
    constexpr u32 kCodeSignature = 0x1D;
    constexpr std::size_t kHashBytes = 32;
    const std::size_t command = find_command(file, kCodeSignature);
    if (command == 0) {
        return {};
    }
    const std::size_t signature = word_at(file, command + 8);
    const std::size_t directory = signature + big_endian_word_at(file, signature + 16);
    INGOT_ASSERT(big_endian_word_at(file, directory) == 0xFADE0C02 && file.at(directory + 36) == kHashBytes);
    const std::size_t page_bytes = std::size_t{1} << static_cast<u8>(file.at(directory + 39));
    const Patch trie = export_trie(file);
    std::size_t page = trie.offset / page_bytes;
    Patch hashes{.offset = directory + big_endian_word_at(file, directory + 16) + (page * kHashBytes)};
    for (; page * page_bytes < trie.offset + trie.bytes.size(); ++page) {
        const std::string digits = sha256(file.substr(0, signature).substr(page * page_bytes, page_bytes));
        for (std::size_t at = 0; at < digits.size(); at += 2) {
            hashes.bytes += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
        }
    }
    return hashes;
}

}  // namespace

void stamp_with_hash(const Path& object) {
    patch_file(object, [](std::string_view file) {
        const bool has_big_header = word_at(file, 0) == 0xFFFF0000;
        const u32 stamp = std::max(static_cast<u32>(hash_bytes(file)), 1U);
        return Patch{has_big_header ? 8U : 4U, little_endian(stamp, 4)};
    });
}

void remove_export(const Path& library, std::string_view symbol) {
    patch_file(library, [&](std::string_view file) {
        Patch trie = export_trie(file);
        prune(trie.bytes, 0, symbol);
        return trie;
    });
    patch_file(library, hashes_of_exports);
}

}  // namespace ingot
