#pragma once

#include <unordered_map>
#include <vector>

#include "support/basics.h"
#include "support/bytes.h"

namespace ingot {

/// Lays constants out one after another, each on a cache line, and equal ones once.
class WeightSection {
public:
    /// Returns the offset.
    i64 add(const Bytes& data);

    i64 size() const { return size_; }
    /// The section's content, padding included.
    const std::vector<Bytes>& pieces() const { return pieces_; }

    /// The line that a weight file starts with. It tells these weights from any others.
    std::string signature() const;
    /// The content of a weight file: the signature on a page of its own, then the section, then room to read past it.
    std::vector<Bytes> file_pieces(const std::string& signature) const;

private:
    struct Hash {
        std::size_t operator()(std::string_view bytes) const { return hash_bytes(bytes); }
    };

    std::vector<Bytes> pieces_;
    std::unordered_map<std::string_view, i64, Hash> offsets_;
    i64 size_ = 0;
};

}  // namespace ingot
