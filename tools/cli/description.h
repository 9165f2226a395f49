// The description that every library carries, as text for people.
#pragma once

#include "support/files.h"
#include "tools/cli/json.h"

namespace ingot::cli {

/// Reads the file, and never executes it. The members that every release writes are checked.
Json read_description(const Path& library);

/// Throws unless this process could load it.
void require_loadable(const Path& library, const Json& description);

/// One row for each input and output of a model.
std::vector<Row> port_rows(const Json& model);

/// What was put around the model, such as the steps for pictures.
std::vector<Row> step_rows(const Json& model);

/// Whether `--pool` or `--unit-length` has made the first output a vector for each text.
bool embeds_texts(const Json& description);

}  // namespace ingot::cli
