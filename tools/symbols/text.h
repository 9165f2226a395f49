// The text of logs and of symbols.
#pragma once

#include <algorithm>

#include "support/text.h"

namespace ingot::symbols {

std::string without_blanks(std::string_view text);

/// The last part of a path, written for any system.
std::string_view file_name_of(std::string_view path);

/// "100,000".
std::string with_commas(u64 number);

/// Valid UTF-8 without control characters, so safe on a terminal and in JSON.
std::string printable(std::string_view text);

}  // namespace ingot::symbols
