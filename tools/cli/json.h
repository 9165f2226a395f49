#pragma once

#include <nlohmann/json.hpp>

#include "tools/cli/terminal.h"

namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// Pure ASCII, whatever the names in it hold. An `indent` of -1 gives one line.
inline std::string json_text(const Json& value, int indent) {
    return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

/// The result of `--json`: the members of `report`, after a "version" that rises if one of them changes its meaning.
inline void print_json(const Json& report) {
    Json versioned = {{"version", 1}};
    versioned.update(report);
    print_line(json_text(versioned, 2));
}

}  // namespace ingot::cli
