// Turns look-ups in an index into the tables of a reply.
#pragma once

#include "index/index.h"
#include "wire/reply.h"

/** One module's part of a reply. It owns all that `symbols` points to. */
struct answers {
    struct wire_symbols symbols;
};

/** For a found module. Each string, cleaned, and each inlining caller is in the tables once. */
void answers_init(struct answers *answers, const struct index *index, const uint64_t *addresses,
                  size_t count, const char *detail);
void answers_init_empty(struct answers *answers, enum symbol_status status, const char *detail);
void answers_deinit(struct answers *answers);

/** Leaves only what became of the module. */
void answers_drop_tables(struct answers *answers);
