#pragma once

#include "support/files.h"

namespace ingot::provider {

/// The file that this code was loaded from. Empty if the system does not tell.
Path own_path();

}  // namespace ingot::provider
