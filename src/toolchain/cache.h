#pragma once

#include <functional>

#include "support/files.h"

namespace ingot {

/// The user's own cache folder: INGOT_CACHE_DIR, or the system's usual place. Empty if there is none to be had.
Path cache_folder();

/// Why nothing can be kept there, and what to do. Empty if all is well.
std::string cache_problem();

/// Provides `file` from the cache, or by calling `make`. `key` must determine its content.
/// A cache that is missing, damaged or read-only only costs time.
void make_or_reuse(const std::string& key, const Path& file, const std::function<void()>& make);

}  // namespace ingot
