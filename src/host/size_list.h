#pragma once

#include <optional>
#include <vector>

#include "support/basics.h"

namespace ingot {

/// "1x3x8", "1,3,8", "[1, 3, 8]" or "(8,)". "[]" is a scalar's. Nothing if the text is none of these.
std::optional<std::vector<i64>> parse_sizes(std::string_view text);

}  // namespace ingot
