// The C functions of a language model: checking the arguments, and handing over the results.
#include "runtime/language/prompts.h"
#include "runtime/language/speech.h"
#include "runtime/language/text.h"

namespace ingot::language {
namespace {

template <class Work>
i32 in_session(const Language& language, ingot_instance* instance, ingot_error* error, Work work) {
    Session session(language, instance, error);
    if (session.is_open()) {
        work(session);
    }
    return session.code();
}

/// `work(session, answer)` generates it.
template <class Work>
i32 answering(const Language& language, ingot_instance* instance, const ingot_generation* given, bool continues,
              ingot_answer* result, ingot_error* error, Work work) {
    static constexpr ingot_generation kGreedy{};
    const ingot_generation& how = given != nullptr ? *given : kGreedy;
    if (result != nullptr) {
        *result = {.text = {.data = ""}, .ending = INGOT_BY_ERROR};
    }
    return in_session(language, instance, error, [&](Session& session) {
        if (check_generation(session, how)) {
            Answer answer(session, how, continues);
            work(session, answer);
            answer.deliver(result);
        }
    });
}

bool has_place(Session& session, const void* result) {
    return result != nullptr || session.fail(INGOT_INVALID_ARGUMENT) << "the place for the result is NULL";
}

bool lend_text(Session& session, const Growing<u8>& text, ingot_string& result) {
    const void* lent = session.has_memory() ? session.lend(Result::kText, text.data(), text.size()) : nullptr;
    INGOT_TRY(lent != nullptr)
    result = {.data = static_cast<const char*>(lent), .length = static_cast<size_t>(text.size())};
    return true;
}

}  // namespace

i32 encode(const Language& language, ingot_instance* instance, const char* text, size_t length, ingot_tokens* tokens,
           ingot_error* error) {
    return in_session(language, instance, error, [&](Session& session) {
        Growing<i32> ids(session.workspace());
        INGOT_TRY(has_place(session, tokens) && check_text(session, "the text", text, length) &&
                  add_tokens_of(session, text, length, nullptr, ids))
        const void* lent = session.lend(Result::kTokens, ids.data(), ids.size() * i64{sizeof(i32)});
        INGOT_TRY(lent != nullptr)
        *tokens = {.ids = static_cast<const i32*>(lent), .count = static_cast<size_t>(ids.size())};
        return true;
    });
}

i32 decode(const Language& language, ingot_instance* instance, const i32* ids, size_t count, ingot_string* text,
           ingot_error* error) {
    const i64 known = language.token_count > language.vocabulary() ? language.token_count : language.vocabulary();
    return in_session(language, instance, error, [&](Session& session) {
        INGOT_TRY(has_place(session, text) && check_array(session, "ids", ids, count))
        Growing<u8> letters(session.workspace());
        INGOT_ISA::Detokenizer detokenizer(session.table_at(language.tokenizer), false, session.workspace());
        for (const i32 id : Tokens(ids, static_cast<i64>(count))) {
            INGOT_TRY((id >= 0 && id < known) || session.fail(INGOT_INVALID_INPUT)
                                                     << "there is no token " << i64{id} << "; the ids are 0 to "
                                                     << known - 1)
            detokenizer.add(id, letters);
        }
        detokenizer.finish(letters);
        return lend_text(session, letters, *text);
    });
}

i32 chat_prompt(const Language& language, ingot_instance* instance, const ingot_message* messages, size_t count,
                ingot_string* text, ingot_error* error) {
    return in_session(language, instance, error, [&](Session& session) {
        ChatPrompt prompt(session.workspace());
        return has_place(session, text) && write_chat_prompt(session, messages, count, prompt) &&
               lend_text(session, prompt.text, *text);
    });
}

i32 append(const Language& language, ingot_instance* instance, const i32* ids, size_t count,
           const ingot_setting* settings, size_t setting_count, const float** logits, ingot_error* error) {
    return in_session(language, instance, error, [&](Session& session) {
        INGOT_TRY(has_place(session, static_cast<const void*>(logits)) && check_array(session, "ids", ids, count) &&
                  session.read_settings(settings, setting_count))
        INGOT_TRY(count > 0 || session.fail(INGOT_INVALID_INPUT) << "append needs at least one token")
        const i64 before = session.tokens().count;
        *logits = session.add({ids, static_cast<i64>(count)}) ? session.logits() : nullptr;
        if (*logits == nullptr) {
            session.cut(before);
        }
        return true;
    });
}

i32 rewind(const Language& language, ingot_instance* instance, size_t count, ingot_error* error) {
    return in_session(language, instance, error, [&](Session& session) {
        const i64 held = session.tokens().count;
        INGOT_TRY(count <= static_cast<size_t>(held) || session.fail(INGOT_INVALID_ARGUMENT)
                                                            << "cannot keep " << static_cast<i64>(count)
                                                            << " tokens: the session has " << held)
        session.cut(static_cast<i64>(count));
        return true;
    });
}

i32 generate(const Language& language, ingot_instance* instance, const char* prompt, size_t length,
             const ingot_generation* how, ingot_answer* answer, ingot_error* error) {
    return answering(
        language, instance, how, is_continued(language, length), answer, error,
        [&](Session& session, Answer& own) { return take_text(session, prompt, length) && own.generate(true); });
}

i32 chat(const Language& language, ingot_instance* instance, const ingot_message* messages, size_t count,
         const ingot_generation* how, ingot_answer* answer, ingot_error* error) {
    return answering(language, instance, how, false, answer, error, [&](Session& session, Answer& own) {
        return take_messages(session, messages, count) && own.generate(true);
    });
}

i32 transcribe(const Language& language, ingot_instance* instance, const float* samples, size_t count,
               const char* spoken, const ingot_generation* how, ingot_answer* answer, ingot_error* error) {
    return answering(language, instance, how, false, answer, error, [&](Session& session, Answer& own) {
        INGOT_TRY(language.speech.window > 0 || session.fail(INGOT_UNSUPPORTED) << "the model takes text, not speech")
        return check_array(session, "samples", samples, count) &&
               transcribe_samples(session, {samples, static_cast<i64>(count)}, spoken, own);
    });
}

i32 refuse_run(ingot_error* error) {
    runtime::Status status(error);
    status.fail(INGOT_UNSUPPORTED) << "this is a language model; use `ingot generate`, ingot.load_language_model, or "
                                      "its own functions, such as NAME_append";
    return status.code();
}

}  // namespace ingot::language
