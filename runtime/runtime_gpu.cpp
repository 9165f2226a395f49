// The whole runtime of a library with GPU code, as one unit. Any other library gets none of this.
#define INGOT_WITH_GPU

// NOLINTBEGIN(bugprone-suspicious-include)
#include "runtime/runtime.cpp"

#include "runtime/gpu/call.cpp"
#include "runtime/gpu/choice.cpp"
#include "runtime/gpu/loader.cpp"
#include "runtime/gpu/pool.cpp"
#include "runtime/gpu/run.cpp"
#include "runtime/gpu/session.cpp"
#include "runtime/gpu/survey.cpp"
// NOLINTEND(bugprone-suspicious-include)
