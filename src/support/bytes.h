#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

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

}  // namespace ingot
