// Spots the sources that had none of the modules asked of them: the sign of a mistyped address.
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "client/symd.h"
#include "index/outcome.h"

struct source_tally {
    const char *source;
    size_t asked;
    size_t by_status[SYMBOL_STATUS_COUNT];
};

typedef VECTOR(struct source_tally) source_tallies;

/** Counts what the sources said about one module. Their names are copied into the arena. */
void source_tallies_add(source_tallies *tallies, const struct symd_symbols *symbols,
                        struct arena *arena);

/** A sentence for each such source, up to a NULL. */
const char *const *source_tallies_notes(const source_tallies *tallies, struct arena *arena);

/** The same for all the modules of one result, which may be NULL. */
const char *const *source_notes_of(const struct symd_result *result, struct arena *arena);
