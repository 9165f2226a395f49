// `generate` and `chat` one token at a time, for runtime/web/answer.mjs. JavaScript cannot pause inside a callback, and
// has no thread that is sure to share the session.
#include "runtime/language/answer.h"
#include "runtime/language/prompts.h"

namespace ingot::language {

static_assert(sizeof(ingot_generation) == 64 && sizeof(ingot_answer) == 20, "runtime/web knows these layouts");

[[clang::import_module("ingot"), clang::import_name("on_text")]] void hand_over_text(const char* text, size_t length);

/// What the C functions keep on their stack. The session is busy for as long as this lives.
struct OpenAnswer {
    Session session;
    Answer* answer = nullptr;  // in the session's workspace
    bool is_first = true;

    void close() {
        this->~OpenAnswer();
        os::unmap_pages(this, sizeof(OpenAnswer));
    }
};

/// `prompt` is `count` messages or bytes. `how` and `error` must last until the end. Null after an error.
[[clang::export_name("ingot_begin_answer")]] OpenAnswer* begin_answer(const Language& language,
                                                                      ingot_instance* instance, bool is_chat,
                                                                      const void* prompt, size_t count,
                                                                      ingot_generation& how, ingot_error* error) {
    void* memory = os::map_pages(sizeof(OpenAnswer));
    if (memory == nullptr) {
        runtime::Status(error).fail(INGOT_OUT_OF_RESOURCES) << "out of memory";
        return nullptr;
    }
    how.on_text = [](void* /*context*/, const char* text, size_t length) {
        hand_over_text(text, length);
        return 0;
    };
    auto* open = new (runtime::InPlace{memory}) OpenAnswer{.session = Session(language, instance, error)};
    Session& session = open->session;
    if (session.is_open() && check_generation(session, how) &&
        (is_chat ? take_messages(session, static_cast<const ingot_message*>(prompt), count)
                 : take_text(session, static_cast<const char*>(prompt), count))) {
        Answer* place = session.workspace().take<Answer>(1);
        if (session.has_memory()) {
            open->answer =
                new (runtime::InPlace{place}) Answer(session, how, !is_chat && is_continued(language, count));
            return open;
        }
    }
    open->close();
    return nullptr;
}

/// Whether there may be more.
[[clang::export_name("ingot_continue_answer")]] bool continue_answer(OpenAnswer& open) {
    const Answer::Progress progress = open.answer->step(open.is_first, true);
    open.is_first = false;
    return progress == Answer::Progress::kGoesOn;
}

[[clang::export_name("ingot_end_answer")]] i32 end_answer(OpenAnswer& open, ingot_answer* result) {
    open.answer->deliver(result);
    const i32 code = open.session.code();
    open.close();
    return code;
}

}  // namespace ingot::language
