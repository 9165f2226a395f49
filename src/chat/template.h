// Compiles a model's chat template, which is Jinja, for kernels/chat/render.h. See docs/reference/chat-templates.md.
//
// A program is position independent, needs an alignment of four bytes, and is the same bytes from every host.
#pragma once

#include <map>
#include <optional>

#include "support/files.h"

namespace ingot::chat {

/// Such as "bos_token", with its text.
using SpecialTokens = std::map<std::string, std::string>;

/// Throws `Error` if it is not Jinja, or if a plain conversation reaches what is not supported.
Bytes compile_template(std::string_view source, const SpecialTokens& tokens);

/// The template of a model's folder, with the special tokens as transformers sets them. Nothing if the folder has
/// none. Throws `Error`.
std::optional<Bytes> compile_template_in(const Path& folder);

}  // namespace ingot::chat
