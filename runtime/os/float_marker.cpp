// On x86 and x64 Windows every object that uses floating point refers to this. It is a unit of its own so that a linker
// takes it from a static library only if the program has not defined it yet.
extern "C" __declspec(selectany) const int _fltused = 1;
