// From a conversation to a prompt, by a template that src/chat compiled. See docs/reference/chat-templates.md.
#pragma once

#include "contract/workspace.h"

namespace ingot::INGOT_ISA {

/// Valid UTF-8, which may hold zero bytes.
struct ChatMessage {
    const u8* role;
    i64 role_length;
    const u8* content;
    i64 content_length;
};

enum class ChatOutcome : u8 {
    kRendered,
    kRejected,  // by the template's own `raise_exception`
    kFaulty,    // as it would be in Jinja
    kUnsupported,
    kPastLimit,
};

constexpr i64 kNoClock = -1;

/// As `render_chat`, but tells the kinds of failure apart.
ChatOutcome run_chat_template(const char* program, const ChatMessage* messages, i64 count, Workspace& workspace,
                              Growing<u8>& text, Growing<bool>& is_plain, i64 now);

/// On success appends the prompt to `text`, and to `is_plain` whether each of its bytes came from a message. Otherwise
/// returns false, and `text` holds the reason. The caller checks `workspace.ran_out()` first.
///
/// `now` is what `strftime_now` shows: `os::local_seconds()`. If it is negative, that function is undefined. Llama's
/// templates then use their fixed date, but SmolLM3's and Granite's have none, and fail.
inline bool render_chat(const char* program, const ChatMessage* messages, i64 count, Workspace& workspace,
                        Growing<u8>& text, Growing<bool>& is_plain, i64 now = kNoClock) {
    return run_chat_template(program, messages, count, workspace, text, is_plain, now) == ChatOutcome::kRendered;
}

}  // namespace ingot::INGOT_ISA
