// Bringing a session to where an answer starts.
#pragma once

#include "runtime/language/session.h"

namespace ingot::language {

/// Whether the answer to a text of that length follows it, rather than starting anew.
inline bool is_continued(const Language& language, size_t length) { return language.encoder == nullptr && length > 0; }

bool take_text(Session& session, const char* prompt, size_t length);
bool take_messages(Session& session, const ingot_message* messages, size_t count);

}  // namespace ingot::language
