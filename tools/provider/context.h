// EPContext nodes, which hold a compiled group or name its file. docs/reference/formats.md describes their attributes.
#pragma once

#include "tools/provider/group.h"

namespace ingot::provider {

/// What the session's options say about EPContext models.
struct ContextSettings {
    bool is_wanted = false;
    bool is_embedded = false;
    Path file;  // of the model, if it was given

    explicit ContextSettings(const std::map<std::string, std::string>& session_options);
};

/// Whether it is an EPContext node of this provider's.
bool is_context(const OrtNode* node);

/// The node that stands for `fused` in the EPContext model. Unless embedded, the files go beside that model.
OrtNode* make_context(const OrtNode* fused, const PortNames& names, const LibraryFiles& files, const Target& target,
                      const ContextSettings& settings, const Path& source_model);

/// Throws `Error` for a context that is damaged, or belongs to another model, machine or format.
LoadedLibrary load_context(const OrtNode* node, const ContextSettings& settings, const Path& model, Cache& cache);

}  // namespace ingot::provider
