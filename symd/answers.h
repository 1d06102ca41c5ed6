// Turns look-ups in an index into the tables of a reply.
#pragma once

#include "index/index.h"
#include "wire/reply.h"

/** Appends a found module to a reply. Each string and each inlining caller is sent once. */
void answers_add(struct buffer *reply, const struct index *index, const uint64_t *addresses,
                 size_t count, enum symbol_status shortfall, const char *detail);
