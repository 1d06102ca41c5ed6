// The copy of an x64 image's .pdata that Microsoft's PDBs carry. It gives the bounds of every
// function but leaves, and ties the parts of a function together.
#pragma once

#include "pdb/sections.h"

struct unwind_range {
    uint32_t start, end;
    uint32_t entry; // Of the function that the range is part of; 0 if that is not known.
};

struct unwind {
    VECTOR(struct unwind_range) ranges; // In address order. Empty if the PDB has no copy.
};

/** `unwind` must be zeroed, and needs unwind_close() even if this fails. */
MUST_USE enum status unwind_open(const struct msf *msf, const struct dbi *dbi, struct error *err,
                                 struct unwind *unwind);
void unwind_close(struct unwind *unwind);

/** Where the code at `address` must end: with its range or, in a leaf, at the next range. */
uint32_t unwind_limit(const struct unwind *unwind, uint32_t address);
