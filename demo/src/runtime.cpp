// The one symbol of the C runtime that code with floating point refers to.
extern "C" int _fltused;
int _fltused;
