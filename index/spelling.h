// One spelling for a Windows C++ function. A PDB has three: in procedure records, in the ids of
// inlined functions, and in linker's names. Frames merge only if these agree.
#pragma once

#include "base/buffer.h"

/** Respells, in place, a name from a procedure record or from an inlined function's id. */
void spelling_unify_recorded(struct buffer *name);

/** Appends a name that LLVM demangled, as a record would spell it. Overwrites `demangled`. */
void spelling_add_demangled(struct buffer *out, char *demangled);

/** Appends a name in Rust's older scheme, without its escapes. */
void spelling_add_rust(struct buffer *out, const char *text);
