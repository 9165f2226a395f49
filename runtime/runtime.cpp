// The whole runtime as one unit, which is how it goes into a library.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "runtime/call.cpp"
#include "runtime/compiler_support.cpp"
#include "runtime/instance.cpp"
#include "runtime/memory.cpp"
#include "runtime/processor.cpp"
#include "runtime/run.cpp"
#include "runtime/status.cpp"
#include "runtime/thread_pool.cpp"
#include "runtime/values.cpp"
#include "runtime/weights.cpp"

#ifdef _WIN32
#include "runtime/os_windows.cpp"
#elif defined(__APPLE__)
#include "runtime/os_macos.cpp"
#include "runtime/os_posix.cpp"
#else
#include "runtime/os_linux.cpp"
#include "runtime/os_posix.cpp"
#endif
// NOLINTEND(bugprone-suspicious-include)
