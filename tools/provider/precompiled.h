// The options so_folder, check_hash and hash_file_path: a whole model that `ingot compile` has made a library of.
#pragma once

#include "tools/provider/host.h"
#include "tools/provider/library_files.h"
#include "tools/provider/options.h"

namespace ingot::provider {

/// If check_hash is given as true, throws `Error` unless the model's file has the SHA-256 that the hash file gives.
void check_hash_file(const Options& options, const Path& model);

/// Whether the library in so_folder is to stand for the model, whose inputs without a default are `inputs`. One that
/// was made from another is an error unless check_hash is given as false. Without a file there is no telling.
bool trusts_precompiled(const Options& options, const Path& model, const std::vector<std::string>& inputs,
                        const Log& log);

LoadedLibrary load_precompiled(const Options& options, Cache& cache);

}  // namespace ingot::provider
