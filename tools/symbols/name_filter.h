#pragma once

#include <functional>
#include <string>

namespace ingot::symbols {

using NameFilter = std::function<bool(const std::string&)>;

/// Tells whether an ECMAScript regular expression matches anywhere in a name.
NameFilter name_filter(const std::string& pattern);

}  // namespace ingot::symbols
