#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::symbols {

/// The declaration that a Microsoft C++ name stands for, spelled as LLVM spells it, since that is all that lld-link's
/// messages give. Nothing if the name is malformed.
std::optional<std::string> demangle_msvc(std::string_view mangled);

}  // namespace ingot::symbols
