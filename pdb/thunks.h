// Jumps that the linker added, which have neither a public nor a procedure record.
#pragma once

#include "pdb/records.h"

/**
 * Appends the jumps of incremental linking. Relinking adds jumps to this table that get no
 * S_TRAMPOLINE record.
 */
MUST_USE enum status thunks_read_table(const struct msf *msf, const struct dbi *dbi,
                                       const struct sections *sections, struct error *err,
                                       trampoline_list *thunks);

/** Names jumps after their targets, which must have names by now. The first at an address wins. */
void thunks_add(const trampoline_list *thunks, const struct index_builder *builder,
                struct index_unit *unit);
