// The runtime declares the system's functions by hand, so its code has a unit to itself. The survey of devices in
// src/host/ calls it too.
#include "machine/usable_cores.h"

#pragma GCC diagnostic ignored "-Wcast-function-type"
// NOLINTBEGIN(bugprone-suspicious-include)
#include "runtime/freestanding/text.cpp"
#ifdef _WIN32
#include "runtime/os/windows.cpp"
#elif defined(__APPLE__)
#include "runtime/os/apple.cpp"
#include "runtime/os/posix.cpp"
#else
#include "runtime/os/linux.cpp"
#include "runtime/os/posix.cpp"
#endif
// NOLINTEND(bugprone-suspicious-include)

int ingot::usable_cores() { return os::usable_cores(); }
