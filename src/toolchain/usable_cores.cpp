// The runtime declares the system's functions by hand, so its code has a unit to itself.
#include "toolchain/usable_cores.h"

#pragma GCC diagnostic ignored "-Wcast-function-type"
// NOLINTBEGIN(bugprone-suspicious-include)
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

int ingot::usable_cores() { return os::usable_cores(); }
