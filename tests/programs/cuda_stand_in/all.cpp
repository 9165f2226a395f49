// The stand-in as one unit, which compiles soonest.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "driver.cpp"
#include "ptx_machine.cpp"
#include "ptx_reader.cpp"
// NOLINTEND(bugprone-suspicious-include)
