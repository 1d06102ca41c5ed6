// The qualified names of inlined functions, which records give as ids.
#pragma once

#include "pdb/types.h"

/** One thread's working memory. */
struct inlinee_namer {
    const struct types *types, *ids;
    struct buffer name, id_copy, parent_copy, list_copy;
};

void inlinee_namer_deinit(struct inlinee_namer *namer);

/** The name is valid until the next call. It is empty if the PDB does not hold the id. */
MUST_USE enum status inlinee_name(struct inlinee_namer *namer, uint32_t id, struct error *err,
                                  struct bytes *name);
