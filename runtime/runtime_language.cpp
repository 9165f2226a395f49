// What a language model adds to the runtime, as one unit.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "runtime/language/answer.cpp"
#include "runtime/language/api.cpp"
#include "runtime/language/prompts.cpp"
#include "runtime/language/sampler.cpp"
#include "runtime/language/session.cpp"
#include "runtime/language/speech.cpp"
#include "runtime/language/text.cpp"

#ifdef __wasm__
#include "runtime/language/stepwise.cpp"
#endif
// NOLINTEND(bugprone-suspicious-include)
