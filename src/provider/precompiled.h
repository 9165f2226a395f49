// The options so_folder, check_hash and hash_file_path: a whole model that `ingot compile` has made a library of.
#pragma once

#include "provider/host.h"
#include "provider/library_files.h"
#include "provider/options.h"

namespace ingot::provider {

/// With check_hash, throws `Error` unless the model's file has the SHA-256 that the hash file gives.
void check_hash_file(const Options& options, const Path& model);

/// The one library in so_folder. If it was made from another file, that is an error with check_hash, or else a warning.
LoadedLibrary load_precompiled(const Options& options, const Path& model, Cache& cache, const Log& log);

}  // namespace ingot::provider
