// Public symbols: the linker's names, which are all that many stripped PDBs have.
#pragma once

#include "base/arena.h"
#include "pdb/unwind.h"

#define PUBLICS_HEADER_SIZE 28

typedef VECTOR(struct index_symbol) symbol_list;

struct publics {
    symbol_list symbols; // Those in sections of code, in address order. Data has no name.
    symbol_list parts;   // Their functions' further ranges, as the unwind tables give them.
    enum demangle_style style;
    struct arena names;
};

/** `publics` must be zeroed, and needs publics_close() even if this fails. */
MUST_USE enum status publics_open(const struct msf *msf, const struct dbi *dbi,
                                  const struct sections *sections, struct error *err,
                                  struct publics *publics);
void publics_close(struct publics *publics);

/** Counts the symbols at exactly `address`, and points at the first if there is one. */
size_t publics_at(const struct publics *publics, uint32_t address,
                  const struct index_symbol **first);
