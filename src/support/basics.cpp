// The one unit that compiles the bodies of fmt and xxHash; all others see only their light declarations.
#define FMT_HEADER_ONLY
#define XXH_INLINE_ALL
#include "support/basics.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace ingot {

// Taking its address makes the compiler emit the inline function that `fmt::format` calls everywhere else.
[[gnu::used]] std::string (*const kFormatter)(fmt::string_view, fmt::format_args) = &fmt::vformat;

std::string in_quotes(std::string_view text) {
    std::string result = "'";
    for (const char letter : text) {
        const auto code = static_cast<u8>(letter);
        if (code < 0x20 || code == 0x7F) {
            result += fmt::format("\\x{:02x}", code);
        } else {
            result += letter;
        }
    }
    return result + "'";
}

u64 hash_bytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace ingot
