// The one unit that compiles the bodies of fmt and xxHash; all others see only their light declarations.
#define FMT_HEADER_ONLY
#define XXH_INLINE_ALL
#include "support/basics.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace ingot {

// Taking its address makes the compiler emit the inline function that `fmt::format` calls everywhere else.
[[gnu::used]] std::string (*const kFormatter)(fmt::string_view, fmt::format_args) = &fmt::vformat;

u64 hash_bytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace ingot
