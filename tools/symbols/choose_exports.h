#pragma once

#include <string>
#include <vector>

#include "tools/symbols/def_file.h"

namespace ingot::symbols {

struct ExportRules {
    std::vector<std::string> include;  // regular expressions over demangled names; none means everything
    std::vector<std::string> exclude;
    std::vector<Binary> consumers;  // if there are any, only what they leave undefined
    bool keep_ordinals = false;     // of a DLL's named exports
};

struct ExportChoice {
    DefFile def;
    std::vector<std::string> warnings;
};

/// What a DLL linked from `inputs` should export; or, given a DLL or an import library, what it does export.
/// Refuses to choose nothing, or more than a DLL can hold.
ExportChoice choose_exports(const std::vector<Binary>& inputs, const ExportRules& rules);

}  // namespace ingot::symbols
