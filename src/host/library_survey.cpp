// The code with which a library finds devices, so that `ingot devices` finds the same ones by the same numbers. It
// declares the system's functions by hand, so it has a unit to itself.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "runtime/gpu/loader.cpp"
#include "runtime/gpu/survey.cpp"
// NOLINTEND(bugprone-suspicious-include)
