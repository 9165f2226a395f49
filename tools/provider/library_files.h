#pragma once

#include <optional>

#include "include/ingot/ingot.hpp"
#include "machine/target.h"
#include "support/cache.h"

namespace ingot::provider {

/// What `ingot compile` made of a group.
struct LibraryFiles {
    Bytes library;
    Bytes weights;  // empty unless they are too large to lie in the library

    /// Maps a library, and the weight file beside it if there is one.
    static LibraryFiles read(const Path& library);
    void write(const Path& library) const;
    std::string checksum() const;
    /// The same as before the DLL was signed, if it was.
    std::string unsigned_checksum() const;
};

Path weight_file_of(Path library);

/// A library in this process.
struct LoadedLibrary {
    Library library;
    std::string weight_file;

    /// The system knows a loaded library by its path, so that must change whenever the content does.
    static LoadedLibrary open(const Path& path);
    /// Loads a copy, which it keeps in the cache.
    static LoadedLibrary open(const LibraryFiles& files, Cache& cache);

    const ingot_model& model() const { return *library.info().models[0].model(); }
};

}  // namespace ingot::provider
