#include "runtime/language/prompts.h"

#include "runtime/language/text.h"

namespace ingot::language {
namespace {

bool take_tokens(Session& session, Tokens prompt) {
    const Language& language = session.language();
    INGOT_TRY(session.has_memory())
    INGOT_TRY(language.speech.window == 0 ||
              session.fail(INGOT_UNSUPPORTED)
                  << "the model takes speech; call transcribe in Python, or NAME_transcribe in C")
    INGOT_TRY(prompt.count > 0 || session.fail(INGOT_INVALID_INPUT) << "the prompt has no token; give some text")
    if (language.encoder == nullptr) {
        return session.start_with(prompt);
    }
    INGOT_TRY(prompt.count <= language.source_limit ||
              session.fail(INGOT_CONTEXT_FULL) << "the context is full: the encoder takes " << language.source_limit
                                               << " tokens, and the prompt has " << prompt.count << "; shorten it")
    return session.listen_to(prompt.items, prompt.count) && session.add(language.start);
}

}  // namespace

bool take_text(Session& session, const char* prompt, size_t length) {
    const Language& language = session.language();
    Growing<i32> ids(session.workspace());
    ids.append(language.before.items, language.before.count);
    INGOT_TRY(check_text(session, "the prompt", prompt, length) && add_tokens_of(session, prompt, length, nullptr, ids))
    ids.append(language.after.items, language.after.count);
    return take_tokens(session, as_list(ids));
}

bool take_messages(Session& session, const ingot_message* messages, size_t count) {
    ChatPrompt prompt(session.workspace());
    Growing<i32> ids(session.workspace());
    return write_chat_prompt(session, messages, count, prompt) &&
           add_tokens_of(session, reinterpret_cast<const char*>(prompt.text.data()), prompt.text.size(),
                         prompt.is_plain.data(), ids) &&
           take_tokens(session, as_list(ids));
}

}  // namespace ingot::language
