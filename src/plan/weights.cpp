#include "plan/weights.h"

#include "contract/files.h"

namespace ingot {

i64 WeightSection::add(const Bytes& data) {
    constexpr i64 kAlignment = 64;
    const auto [entry, added] = offsets_.try_emplace(data.view(), size_);
    if (added) {
        pieces_.push_back(data);
        pieces_.emplace_back(std::string((kAlignment - (length(data) % kAlignment)) % kAlignment, '\0'));
        size_ += length(data) + length(pieces_.back());
    }
    return entry->second;
}

std::string WeightSection::signature() const {
    constexpr int kFormatVersion = 1;
    u64 hash = 0;
    for (const Bytes& piece : pieces_) {
        hash = mix_hash(hash, hash_bytes(piece.view()));
    }
    return fmt::format("Ingot weights {} {} {:016x}\n", kFormatVersion, size_, hash);
}

std::vector<Bytes> WeightSection::file_pieces(const std::string& signature) const {
    const Bytes rest_of_header(std::string(runtime::kWeightFileHeaderBytes - signature.size(), '\0'));
    const Bytes padding(std::string(runtime::kWeightFilePaddingBytes, '\0'));
    return joined({{Bytes(signature), rest_of_header}, pieces_, {padding}});
}

}  // namespace ingot
