#include "codegen/weights.h"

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

}  // namespace ingot
