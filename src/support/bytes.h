#pragma once

#include <bit>
#include <memory>
#include <utility>

#include "support/basics.h"

namespace ingot {

/// Immutable bytes that keep their owner alive: a mapped file or a buffer. Copies are cheap. Not aligned.
class Bytes {
public:
    Bytes() = default;
    Bytes(std::shared_ptr<const void> owner, std::string_view view) : owner_(std::move(owner)), view_(view) {}
    explicit Bytes(std::string content) {
        auto owned = std::make_shared<const std::string>(std::move(content));
        view_ = *owned;
        owner_ = std::move(owned);
    }

    std::string_view view() const { return view_; }
    const char* data() const { return view_.data(); }
    std::size_t size() const { return view_.size(); }

    /// `inner` must lie inside this object's view.
    Bytes part(std::string_view inner) const { return {owner_, inner}; }

private:
    std::shared_ptr<const void> owner_;
    std::string_view view_;
};

/// The unsigned number that all of `bytes` spell.
constexpr u64 number_in(std::string_view bytes, std::endian order = std::endian::little) {
    u64 number = 0;
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        number = number << 8U | static_cast<u8>(bytes[order == std::endian::big ? index : bytes.size() - 1 - index]);
    }
    return number;
}

/// The lowest `width` bytes of `number`, the least first.
inline std::string little_endian(u64 number, int width) {
    std::string bytes;
    for (; length(bytes) < width; number >>= 8U) {
        bytes += static_cast<char>(number);
    }
    return bytes;
}

/// As much as there is of `count` bytes from `offset`.
constexpr std::string_view segment(std::string_view bytes, u64 offset, u64 count = std::string_view::npos) {
    return bytes.substr(std::min<u64>(offset, bytes.size()), count);
}

/// Whether it starts as a static library does.
constexpr bool is_archive(std::string_view file) { return file.starts_with("!<arch>\n"); }

}  // namespace ingot
