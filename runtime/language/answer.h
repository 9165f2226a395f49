// An answer while it is generated: choosing each token, and passing its text on.
#pragma once

#include "kernels/tokenizer/tokenizer.h"
#include "runtime/language/sampler.h"

namespace ingot::language {

bool check_generation(Session& session, const ingot_generation& how);

class Answer {
public:
    /// With `continues`, its text follows the prompt's.
    Answer(Session& session, const ingot_generation& how, bool continues);

    bool has_ended() const { return has_ended_; }

    /// The scores for the token after the session's, or null. `is_first` says that the prompt ends there.
    float* next_scores(bool is_first);
    /// From those scores.
    bool choose(i32& token);
    bool is_stop_token(i32 token) const;
    /// Adds to the answer, and not to the session.
    bool say(i32 token);
    /// Goes on from the session's tokens until the answer ends or the model stops. Without `must_fit`, it also stops
    /// where the context is full.
    bool generate(bool must_fit);

    enum class Progress : u8 { kGoesOn, kDone, kFailed };
    /// One token of that.
    Progress step(bool is_first, bool must_fit);

    /// Passes on the last text. `answer` may be null.
    void deliver(ingot_answer* answer);

private:
    void end(i32 ending);
    void pass_on(bool is_last);

    Session& session_;
    const ingot_generation& how_;
    const char* tokenizer_;
    Sampler sampler_;
    INGOT_ISA::Detokenizer detokenizer_;
    Growing<i32> stop_tokens_;
    Growing<i32> tokens_;
    Growing<u8> text_;
    i64 passed_ = 0;  // bytes of the text
    bool has_ended_ = false;
    i32 ending_ = INGOT_BY_TOKEN;
};

}  // namespace ingot::language
