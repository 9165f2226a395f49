// The whole runtime as one unit, which is how it goes into a library.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "runtime/arch/processor.cpp"
#include "runtime/core/call.cpp"
#include "runtime/core/compiler_support.cpp"
#include "runtime/core/instance.cpp"
#include "runtime/core/long_helpers.cpp"
#include "runtime/core/memory.cpp"
#include "runtime/core/pictures.cpp"
#include "runtime/core/run.cpp"
#include "runtime/core/state.cpp"
#include "runtime/core/thread_pool.cpp"
#include "runtime/core/values.cpp"
#include "runtime/core/weights.cpp"
#include "runtime/freestanding/text.cpp"

#ifdef _WIN32
#include "runtime/os/windows.cpp"
#elif defined(__wasm__)
#include "runtime/os/wasm.cpp"
#elif defined(__APPLE__)
#include "runtime/os/apple.cpp"
#include "runtime/os/posix.cpp"
#else
#include "runtime/os/linux.cpp"
#include "runtime/os/posix.cpp"
#endif
// NOLINTEND(bugprone-suspicious-include)
