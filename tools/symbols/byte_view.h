#pragma once

#include <string_view>

#include "support/bytes.h"
#include "support/error.h"

namespace ingot::symbols {

/// Little-endian reads from bytes that nobody vouches for. Every read is checked, and a failure names the structure.
class ByteView {
public:
    ByteView() = default;
    ByteView(std::string_view bytes, const char* what) : bytes_(bytes), what_(what) {}

    std::string_view text() const { return bytes_; }
    u64 size() const { return bytes_.size(); }

    ByteView part(u64 offset, u64 count, const char* what) const {
        if (offset > size() || count > size() - offset) {
            fail("{} runs past the end of {}", what, what_);
        }
        return {bytes_.substr(offset, count), what};
    }

    ByteView from(u64 offset, const char* what) const {
        return part(offset, offset > size() ? 0 : size() - offset, what);
    }

    template <class Integer>
    Integer read(u64 offset) const {
        if (offset > size() || sizeof(Integer) > size() - offset) {
            fail("{} ends too soon", what_);
        }
        return static_cast<Integer>(number_in(bytes_.substr(offset, sizeof(Integer))));
    }

    /// The text from `offset` to the next zero byte, which must be there.
    std::string_view terminated(u64 offset) const {
        const std::size_t end = bytes_.find('\0', offset);
        if (end == std::string_view::npos) {
            fail("a name runs past the end of {}", what_);
        }
        return bytes_.substr(offset, end - offset);
    }

    /// The text before the first zero byte, or all of it.
    std::string_view padded() const { return bytes_.substr(0, bytes_.find('\0')); }

private:
    std::string_view bytes_;
    const char* what_ = "the file";
};

}  // namespace ingot::symbols
