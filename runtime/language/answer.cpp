#include "runtime/language/answer.h"

#include "runtime/language/text.h"

namespace ingot::language {
namespace {

runtime::List<const char*> stop_strings(const ingot_generation& how) {
    return {how.stop, static_cast<i64>(how.stop_count)};
}

}  // namespace

bool check_generation(Session& session, const ingot_generation& how) {
    const auto is_within = [&](const char* name, float value, float most) {
        return (value >= 0 && value <= most) || session.fail(INGOT_INVALID_ARGUMENT)
                                                    << name << " must be a number from 0"
                                                    << (most == 1 ? " to 1" : " up");
    };
    INGOT_TRY(is_within("temperature", how.temperature, __FLT_MAX__) &&
              is_within("repetition_penalty", how.repetition_penalty, __FLT_MAX__) &&
              is_within("top_k", static_cast<float>(how.top_k), __FLT_MAX__) && is_within("top_p", how.top_p, 1) &&
              is_within("min_p", how.min_p, 1))
    INGOT_TRY(check_array(session, "stop", how.stop, how.stop_count) &&
              check_array(session, "stop_tokens", how.stop_tokens.ids, how.stop_tokens.count))
    for (const char* stop : stop_strings(how)) {
        INGOT_TRY((stop != nullptr && *stop != '\0') || session.fail(INGOT_INVALID_ARGUMENT)
                                                            << "a stop string is empty")
        INGOT_TRY(check_text(session, "a stop string", stop, length_of(stop)))
    }
    return session.read_settings(how.settings, how.setting_count);
}

Answer::Answer(Session& session, const ingot_generation& how, bool continues)
    : session_(session),
      how_(how),
      tokenizer_(session.table_at(session.language().tokenizer)),
      sampler_(how, session.language().vocabulary(), session.workspace()),
      detokenizer_(tokenizer_, continues, session.workspace()),
      stop_tokens_(session.workspace()),
      tokens_(session.workspace()),
      text_(session.workspace()) {
    stop_tokens_.append(session.language().endings.items, session.language().endings.count);
    stop_tokens_.append(how.stop_tokens.ids, static_cast<i64>(how.stop_tokens.count));
    // The text leaves special tokens out, so a stop string that spells one would never match.
    for (const char* stop : stop_strings(how)) {
        Growing<i32> ids(session.workspace());
        if (add_tokens_of(session, stop, length_of(stop), nullptr, ids) && ids.size() == 1 &&
            INGOT_ISA::is_special_token(tokenizer_, ids[0])) {
            stop_tokens_.push(ids[0]);
        }
    }
}

float* Answer::next_scores(bool is_first) {
    const float* logits = session_.has_memory() ? session_.logits() : nullptr;
    if (logits == nullptr) {
        return nullptr;
    }
    float* scores = sampler_.scores_from(logits, session_.tokens());
    for (const i32 token : session_.language().suppressed) {
        scores[token] = kNever;
    }
    for (const i32 token : is_first ? session_.language().suppressed_first : Tokens()) {
        scores[token] = kNever;
    }
    return scores;
}

bool Answer::choose(i32& token) {
    const runtime::StandardArithmetic arithmetic;
    token = static_cast<i32>(sampler_.choose());
    return token >= 0 || session_.fail(INGOT_INVALID_INPUT)
                             << "the model's logits are not finite; if its numbers overflow, compile it with --exact";
}

bool Answer::is_stop_token(i32 token) const {
    bool found = false;
    for (const i32 stop : stop_tokens_) {
        found = found || stop == token;
    }
    return found;
}

void Answer::end(i32 ending) {
    ending_ = has_ended_ ? ending_ : ending;
    has_ended_ = true;
}

/// Holds back what may turn out to be the start of a stop string.
void Answer::pass_on(bool is_last) {
    i64 safe = text_.size();
    for (i64 start = text_.size() - 1; start >= passed_; --start) {
        for (const char* stop : stop_strings(how_)) {
            i64 same = 0;
            while (stop[same] != '\0' && start + same < text_.size() &&
                   static_cast<u8>(stop[same]) == text_[start + same]) {
                ++same;
            }
            if (stop[same] == '\0') {
                ending_ = INGOT_BY_STRING;
                has_ended_ = true;
                safe = start;
            } else if (start + same == text_.size() && !is_last && ending_ != INGOT_BY_STRING) {
                safe = start;
            }
        }
    }
    text_.truncate(ending_ == INGOT_BY_STRING ? safe : text_.size());
    if (safe > passed_ && how_.on_text != nullptr && text_.reserve(text_.size() + 1)) {
        const u8 covered = safe < text_.size() ? text_[safe] : 0;
        text_[safe] = 0;
        const bool goes_on = how_.on_text(how_.context, reinterpret_cast<char*>(&text_[passed_]), safe - passed_) == 0;
        text_[safe] = covered;
        if (!goes_on) {
            end(INGOT_BY_CALLBACK);
            text_.truncate(safe);
        }
    }
    passed_ = safe;
}

bool Answer::say(i32 token) {
    tokens_.push(token);
    if (!INGOT_ISA::is_special_token(tokenizer_, token)) {
        detokenizer_.add(token, text_);
    }
    INGOT_TRY(session_.has_memory())
    pass_on(false);
    if (static_cast<size_t>(tokens_.size()) == how_.max_tokens) {
        end(INGOT_BY_COUNT);
    }
    return true;
}

Answer::Progress Answer::step(bool is_first, bool must_fit) {
    i32 token = 0;
    if (next_scores(is_first) == nullptr || !choose(token)) {
        return Progress::kFailed;
    }
    if (is_stop_token(token) || (!must_fit && session_.tokens().count == session_.language().context)) {
        return Progress::kDone;
    }
    if (!session_.add({&token, 1}) || !say(token)) {
        return Progress::kFailed;
    }
    return has_ended_ ? Progress::kDone : Progress::kGoesOn;
}

bool Answer::generate(bool must_fit) {
    Progress progress = has_ended_ ? Progress::kDone : Progress::kGoesOn;
    for (bool is_first = true; progress == Progress::kGoesOn; is_first = false) {
        progress = step(is_first, must_fit);
    }
    return progress == Progress::kDone;
}

void Answer::deliver(ingot_answer* answer) {
    if (ending_ != INGOT_BY_STRING && ending_ != INGOT_BY_CALLBACK && !session_.workspace().ran_out()) {
        detokenizer_.finish(text_);
        pass_on(true);
    }
    if (answer == nullptr || !session_.has_memory()) {
        return;
    }
    const void* text = session_.lend(Result::kAnswerText, text_.data(), text_.size());
    const void* ids = session_.lend(Result::kAnswerTokens, tokens_.data(), tokens_.size() * i64{sizeof(i32)});
    if (text != nullptr && ids != nullptr) {
        *answer = {.text = {.data = static_cast<const char*>(text), .length = static_cast<size_t>(text_.size())},
                   .tokens = {.ids = static_cast<const i32*>(ids), .count = static_cast<size_t>(tokens_.size())},
                   .ending = session_.code() == INGOT_OK ? ending_ : i32{INGOT_BY_ERROR}};
    }
}

}  // namespace ingot::language
