// Turns a linker's name into the form that a PDB's procedure records use: qualified, with template
// arguments, and without parameters or a return type. So a function has one name from either
// source.
#pragma once

#include "base/buffer.h"

/** Comes before the name of the function that a thunk jumps to. */
#define DEMANGLE_THUNK_PREFIX "[thunk]:"

enum demangle_style {
    DEMANGLE_PLAIN,
    DEMANGLE_X86, // C names are decorated too, as _f, _f@8 or @f@8.
};

/**
 * Appends the readable form of `name`, or `name` itself if it has none or is too long to try.
 * Returns false for an empty name, and for one that shows that it stands for data.
 */
MUST_USE bool demangle_function(struct bytes name, enum demangle_style style, struct buffer *out);
